#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/bytes.h"

namespace culvert {

struct FileEntry {
  std::string path;
  bool is_folder = false;
  int64_t size = 0;
  std::string version;   ///< With the size, differs after any change to the content.
  std::string identity;  ///< Stays through a rename, where files can be renamed.
  int64_t modified_ms = 0;

  /// The size and the version.
  std::string Stamp() const;
  static FileEntry FromStamp(std::string path, const std::string& stamp);
};

/// A place that holds files. Paths are absolute, with `/` between their parts. Any thread may call it. Every change is
/// safe to repeat.
class FileSystem {
 public:
  enum class Depth { kDirect, kVisible, kAll };  ///< kVisible leaves out what IsHiddenName.

  virtual ~FileSystem() = default;

  /// What comes before a path in messages, such as `s3://bucket`; empty for local files.
  virtual std::string prefix() const = 0;
  /// Whether a file can be seen before it is whole.
  virtual bool files_grow() const { return true; }

  virtual std::optional<FileEntry> Stat(const std::string& path) const = 0;
  /// The files in a folder, in order of path; none if it does not exist.
  virtual std::vector<FileEntry> List(const std::string& folder, Depth depth) const = 0;
  /// The files and folders that match a shell pattern, in order. `**` stands for any number of folders.
  virtual std::vector<FileEntry> Glob(const std::string& pattern) const;
  /// The first `entry.size` bytes of the file.
  virtual InputFilePtr Open(const FileEntry& entry) const = 0;

  /// Starts a file that is known as `hidden` until it is published as `final_path`.
  virtual std::unique_ptr<ByteSink> Stage(const std::string& hidden, const std::string& final_path) const = 0;
  virtual bool IsStaged(const std::string& hidden) const { return Stat(hidden).has_value(); }
  /// Makes a closed file appear whole, in place of any other. Does nothing if it is no longer staged.
  virtual void Publish(const std::string& hidden, const std::string& final_path) const = 0;
  /// Gives a closed file another hidden name. Does nothing if it is no longer staged.
  virtual void Restage(const std::string& hidden, const std::string& other) const { Publish(hidden, other); }
  virtual void Discard(const std::string& hidden) const { Remove(hidden); }

  virtual void Remove(const std::string& path) const = 0;
  virtual void CreateFolder(const std::string& folder) const = 0;
  /// Removes a folder of staged files.
  virtual void DiscardFolder(const std::string& folder) const = 0;
  /// Makes durable what was closed, published, removed or created through this object.
  virtual void Sync() const {}
};
using FileSystemPtr = std::shared_ptr<const FileSystem>;

FileSystemPtr LocalFileSystem();

/// Names that start with `.` or `_`, other than partition folders.
bool IsHiddenName(std::string_view name);
/// Whether any part of a relative path is.
bool HasHiddenPart(std::string_view path);
/// Whether a relative path stays inside its folder.
bool IsContainedPath(std::string_view path);

std::string JoinPath(std::string_view folder, std::string_view name);
std::string ParentPath(std::string_view path);
std::string BaseName(std::string_view path);

/// Whether the path holds a glob's signs.
bool IsGlob(std::string_view path);
/// The folder that all matches of a glob lie in.
std::string GlobRoot(const std::string& pattern);

}  // namespace culvert
