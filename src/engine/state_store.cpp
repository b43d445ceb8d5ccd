#include "engine/state_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <format>

#include "base/fail_point.h"
#include "base/log.h"

namespace culvert {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "culvert-checkpoint";
constexpr std::string_view kVersion = "1";
/// Written in this order, so the first is never the older. A commit begins only after both.
constexpr std::array kCopies{"checkpoint.1", "checkpoint.2"};
constexpr int kLockTries = 5;

/// A copy is a line with the magic word, the format's version and a checksum, and then the checkpoint as JSON.
std::optional<Checkpoint> ParseCopy(const Path& file) {
  const std::string text = ReadWholeFile(file);
  const size_t line_end = std::min(text.find('\n'), text.size());
  const Strings header = SplitTrimmed(text.substr(0, line_end), ' ');
  const std::string_view body = std::string_view(text).substr(line_end);
  if (header.size() != 3 || header[0] != kMagic || header[2] != StableHash(header[1] + std::string(body)))
    return std::nullopt;
  if (header[1] != kVersion) {
    throw Error(Code::kJob, std::format("this checkpoint has format {}, which is newer than this culvert", header[1]),
                "run the release that wrote it", {file});
  }
  return Json::parse(body).get<Checkpoint>();
}

}  // namespace

StateStore::StateStore(const Path& state_folder, const std::string& identity) : folder_(state_folder / identity) {
  for (int tries = 1;; ++tries) {  // a run that is ending may remove the folder under us
    try {
      CreateFolders(folder_);
      lock_ = std::make_unique<FileHandle>(folder_ / "lock", O_RDWR | O_CREAT);
    } catch (const Error& error) {
      if (tries < kLockTries) continue;
      throw Error(Code::kJob, error.what(), "choose another folder with --state-dir");
    }
    struct stat status{};
    const bool locked = flock(lock_->descriptor(), LOCK_EX | LOCK_NB) == 0;
    if (locked && fstat(lock_->descriptor(), &status) == 0 && status.st_nlink > 0) return;
    if (!locked || tries == kLockTries) {
      throw Error(Code::kJob, "this job is already running",
                  "wait for it, or stop it; its state is in " + folder_.string());
    }
  }
}

StateStore::~StateStore() {
  std::error_code ignored;  // a folder that is not empty stays
  fs::remove(folder_ / "rejects", ignored);
  fs::remove(folder_ / "lock", ignored);
  fs::remove(folder_, ignored);
  if (folder_.parent_path().filename() == ".culvert") fs::remove(folder_.parent_path(), ignored);
}

std::optional<Checkpoint> StateStore::Load() const {
  bool damaged = false;
  for (const char* name : kCopies) {
    if (!fs::exists(folder_ / name)) continue;
    if (auto checkpoint = ParseCopy(folder_ / name)) {
      if (damaged) LogWarning("the first copy of the checkpoint is damaged; using the second");
      return checkpoint;
    }
    damaged = true;
  }
  if (!damaged) return std::nullopt;
  throw Error(Code::kJob, "the checkpoint of this job's unfinished run is damaged",
              "check what the targets hold, then pass --fresh to start anew", {folder_});
}

void StateStore::Save(const Checkpoint& checkpoint) const {
  const std::string body = "\n" + Json(checkpoint).dump();
  const std::string text = std::format("{} {} {}{}", kMagic, kVersion, StableHash(std::string(kVersion) + body), body);
  WriteFileAtomically(folder_ / kCopies[0], text);
  FailPoint("checkpoint.between_copies");
  WriteFileAtomically(folder_ / kCopies[1], text);
}

void StateStore::Clear() const {
  for (const char* name : std::views::reverse(kCopies)) {
    fs::remove(folder_ / name);
    fs::remove(folder_ / (std::string(name) + ".tmp"));
  }
  SyncFolder(folder_);
  fs::remove_all(SpoolFolder());
  fs::remove_all(KeptFolder());
}

}  // namespace culvert
