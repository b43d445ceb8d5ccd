#include "engine/job_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"
#include "base/url.h"
#include "engine/state_mirror.h"
#include "engine/stored_format.h"

namespace culvert {
namespace {

namespace fs = std::filesystem;

constexpr int kLockTries = 5;

/// For working copies; no other user can reach it.
Path PrivateFolder() {
  const Path folder = fs::temp_directory_path() / Formatted("culvert-state-{}", geteuid());
  struct stat status{};
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) ThrowFileError("create folder", folder);
  if (lstat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() || !S_ISDIR(status.st_mode))
    throw Error(Code::kJob, Formatted("'{}' is not this user's folder", folder.string()),
                "set TMPDIR to another place");
  return folder;
}

Error AlreadyRunning(const std::string& place) {
  return {Code::kJob, "this job is already running", "wait for it, or stop it; its state is in " + place};
}

}  // namespace

JobFolder::JobFolder(const std::string& place, const std::string& identity, Access access, const std::stop_token& stop)
    : place_(JoinPath(place, identity)), path_(place_) {
  if (LooksLikeUrl(place)) {
    path_ = PrivateFolder() / (access == Access::kChange ? StableHash(place_) : RandomId());
    mirror_ = std::make_unique<StateMirror>(place_, path_);
  } else {
    RefuseNewerFiles(path_, place_);
  }
  if (access == Access::kChange) Lock();
  if (mirror_ == nullptr) return;
  if (access == Access::kChange && !mirror_->Lease(stop)) throw AlreadyRunning(place_);
  mirror_->Pull();
  working_copy_.emplace(path_);
  RefuseNewerFiles(path_, place_);
}

void JobFolder::Lock() {
  for (int tries = 1;; ++tries) {  // a run that is ending may remove the folder under us
    try {
      CreateFolders(path_);
      lock_ = std::make_unique<FileHandle>(path_ / "lock", O_RDWR | O_CREAT);
    } catch (const Error& error) {
      if (tries < kLockTries) continue;
      throw Error(Code::kJob, error.what(), "choose another folder with --state-dir");
    }
    struct stat status{};
    const bool locked = flock(lock_->descriptor(), LOCK_EX | LOCK_NB) == 0;
    if (locked && fstat(lock_->descriptor(), &status) == 0 && status.st_nlink > 0) return;
    if (!locked || tries == kLockTries) throw AlreadyRunning(place_);
  }
}

JobFolder::~JobFolder() {
  if (working_copy_ || lock_ == nullptr) return;
  std::error_code ignored;  // a folder that is not empty stays
  for (const char* name : {"rejects", "tables", "lock"}) fs::remove(path_ / name, ignored);
  fs::remove(path_, ignored);
  if (path_.parent_path().filename() == ".culvert") fs::remove(path_.parent_path(), ignored);
}

std::string JobFolder::Show(const Path& file) const {
  return JoinPath(place_, file.lexically_relative(path_).string());
}

void JobFolder::Share(const std::vector<Path>& closed) const {
  if (mirror_ != nullptr) mirror_->Push(closed);
}

}  // namespace culvert
