#pragma once

#include <memory>
#include <stop_token>

#include "io/owned_folder.h"

namespace culvert {

class StateMirror;

/// All that is kept of one job. If its place is a bucket, this is a local copy, and Share sends the changes there.
class JobFolder {
 public:
  enum class Access { kLook, kChange };

  /// To change it, it is locked for as long as this object lives; throws if another live run holds it. Also throws,
  /// having changed nothing, if a later release has written any of its files.
  JobFolder(const std::string& place, const std::string& identity, Access access, const std::stop_token& stop);
  JobFolder(const JobFolder&) = delete;
  JobFolder& operator=(const JobFolder&) = delete;
  /// Removes the folder if nothing is kept in it.
  ~JobFolder();

  const Path& path() const { return path_; }
  /// A file of the folder, as its user can reach it.
  std::string Show(const Path& file) const;

  /// Returns once all changes so far outlast this machine. Spooled and hidden files count only if they are `closed`.
  void Share(const std::vector<Path>& closed = {}) const;

 private:
  void Lock();

  std::string place_;
  Path path_;
  std::unique_ptr<FileHandle> lock_;
  std::optional<OwnedFolder> working_copy_;
  std::unique_ptr<StateMirror> mirror_;
};

}  // namespace culvert
