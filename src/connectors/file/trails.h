// Keeping track of followed files through renames, copies, compression and truncation.
#pragma once

#include <list>

#include "connectors/file/table_reader.h"

namespace culvert::file {

/// How far one file has been read.
struct Trail {
  std::string path;
  std::string identity;
  std::string origin;  ///< The name that it was first seen under, which its rotated names start with.
  FilePiece done;      ///< The last piece handed out; it ends at 0 if there was none.
  std::string print;   ///< PrintOf the content up to there.
  std::string stamp;   ///< Of the file when it last had nothing more to give.
  bool is_whole = false;
  bool has_open_line = false;

  // Not saved.
  FileEntry entry;
  Clock::time_point changed_at;
  std::string saved;  ///< The fields above as JSON; empty after a change.
};

/// A hash of the first and last bytes before `end`; empty if the file is shorter.
std::string PrintOf(const InputFile& file, int64_t end);

class Trails {
 public:
  /// `saved` is what Save gave, or null.
  Trails(const TableReader& table, const Json& saved);

  /// Looks at the folder, after which each trail's `entry` is its file as it is now.
  void Update();
  std::list<Trail>& all() { return trails_; }
  Json Save() const;

  /// The content of a file, unpacked, with its last line taken to be unfinished.
  FileInput OpenGrowing(const FileEntry& entry) const;

 private:
  const std::vector<FileEntry>& Siblings(const std::string& path);
  std::optional<FileEntry> Locate(const Trail& trail, const std::map<std::string_view, const FileEntry*>& listed);
  bool Continues(const Trail& trail, const FileEntry& entry) const;
  std::optional<FileEntry> FindHeir(const Trail& trail, const std::set<std::string>& claimed);
  bool IsCopyOf(const FileEntry& entry, const Trail& trail) const;
  void AddNewFiles(const std::vector<FileEntry>& listed, std::set<std::string>& claimed);

  const TableReader& table_;
  mutable std::list<Trail> trails_;
  std::map<std::string, std::vector<FileEntry>> siblings_;  ///< By folder, during one Update.
};

}  // namespace culvert::file
