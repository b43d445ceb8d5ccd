#include "connectors/file/destination.h"

#include <fcntl.h>

#include <algorithm>
#include <format>

#include "base/fail_point.h"

namespace culvert::file {
namespace {

namespace fs = std::filesystem;

std::vector<Path> DataFiles(const Path& folder) {
  std::vector<Path> files = ListVisibleFiles(folder);
  std::erase_if(files, [](const Path& file) { return !FormatOfExtension(file); });
  return files;
}

struct Site {
  const SinkSettings& settings;
  RunContext context;
  const Target& target;
  Path path;
  std::string before;  ///< What Inspect said.

  void WriteNoRows(DurableFile& file) const {
    settings.output(context, target.schema, file)->End();
    file.Close();
  }
};

/// Written beside its final name, and renamed once it is whole.
class SingleFile final : public Destination, private Site {
 public:
  explicit SingleFile(Site site)
      : Site(std::move(site)),
        hidden_(path.parent_path() / std::format(".culvert-{}-{}.tmp", context.run_id, StableHash(path.string()))) {}

  std::unique_ptr<DurableFile> Stage() const override {
    CreateFolders(path.parent_path());
    auto file = std::make_unique<DurableFile>(hidden_);
    if (before.empty()) return file;
    fs::permissions(hidden_, fs::status(path).permissions() | fs::perms::owner_write);
    if (!settings.mode.replaces()) CopyOldContent(*file);
    return file;
  }

  void Commit(const Path& /*staged*/) const override {}
  void DiscardUncommitted() const override {}  // the next Stage overwrites it

  void Finish(int64_t rows) const override {
    if (HasPublished()) return;
    if (!settings.mode.replaces() && Inspect(settings, path) != before) {
      throw Error(Code::kFailed, std::format("'{}' was changed by something else during the run", path.string()),
                  "run the job again");
    }
    if (!before.empty() && settings.mode.replaces()) settings.mode.CheckReplacement(path, rows);
    if (rows == 0) WriteNoRows(*Stage());
    if (rename(hidden_.c_str(), path.c_str()) != 0) ThrowFileError("publish", path);
    SyncFolder(path.parent_path());
  }

  bool HasPublished() const override { return !fs::exists(hidden_) && Inspect(settings, path) != before; }
  void Abort(bool /*take_back*/) const override { fs::remove(hidden_); }

 private:
  void CopyOldContent(DurableFile& into) const {
    const FileHandle old(path, O_RDONLY);
    std::string block;
    for (const int64_t size = old.Size(); into.size() < size; into.Write(block)) {
      block.resize(std::min<int64_t>(1 << 20, size - into.size()));
      old.ReadAt(into.size(), std::ssize(block), block.data());
    }
    if (!block.empty() && !block.ends_with('\n')) into.Write("\n");
  }

  Path hidden_;
};

/// Files are written in a hidden folder inside the target and moved up by their epoch's commit. When old files are to
/// be replaced, committed ones wait there until the end.
class Folder final : public Destination, private Site {
 public:
  explicit Folder(Site site)
      : Site(std::move(site)),
        hidden_(path / (".culvert-" + context.run_id)),
        waits_(settings.mode.replaces() && !before.empty()) {}

  std::unique_ptr<DurableFile> Stage() const override {
    CreateFolders(hidden_);
    const std::string unique = std::format("{}_{}", context.run_id, RandomId());
    const std::string name =
        ReplaceAll(ReplaceAll(settings.name_expression, "${transactionId}", unique), "${uuid}", RandomId());
    return std::make_unique<DurableFile>(hidden_ / (name + settings.name_suffix + ".tmp"));
  }

  void Commit(const Path& staged) const override {
    const Path next = waits_ ? Path(staged).replace_extension(".ready") : path / staged.stem();
    // If the staged file is gone it was moved before, and its readers may have taken it away since.
    if (fs::exists(staged)) RenameOnce(staged, next);
    SyncFolder(next.parent_path());
    FailPoint("commit.file_published");
  }

  void DiscardUncommitted() const override {
    for (const auto& file : ListFolder(hidden_)) {
      if (file.extension() == ".tmp") fs::remove(file);
    }
  }

  void Finish(int64_t rows) const override {
    CreateFolders(path);
    if (waits_) {
      settings.mode.CheckReplacement(path, rows);
      for (const auto& file : ListFolder(hidden_)) RenameOnce(file, path / file.stem());
      SyncFolder(path);
      FailPoint("finish.published");
      for (const auto& file : DataFiles(path)) {
        if (!IsOurs(file) && fs::remove(file)) SyncFolder(file.parent_path());
      }
    }
    fs::remove_all(hidden_);
  }

  bool HasPublished() const override {
    return std::ranges::any_of(ListFolder(path), [&](const Path& file) { return file != hidden_ && IsOurs(file); });
  }

  void Abort(bool take_back) const override {
    fs::remove_all(hidden_);
    if (!take_back || waits_) return;  // once a replacement has begun, its files may be the only ones left
    for (const auto& file : ListFolder(path)) {
      if (IsOurs(file)) fs::remove(file);
    }
  }

 private:
  bool IsOurs(const Path& file) const { return file.filename().string().contains(context.run_id); }

  Path hidden_;
  bool waits_;
};

}  // namespace

std::string Destination::Inspect(const SinkSettings& settings, const Path& path) {
  if (fs::exists(path) && !(settings.single_file ? fs::is_regular_file(path) : fs::is_directory(path))) {
    throw Error(Code::kJob,
                std::format("'{}' is not {}", path.string(), settings.single_file ? "an ordinary file" : "a folder"),
                "a folder's path ends in '/', and a file's in its extension");
  }
  if (!settings.single_file) return DataFiles(path).empty() ? "" : "files";
  return fs::exists(path) && fs::file_size(path) > 0 ? StampOf(path) : "";
}

std::unique_ptr<Destination> Destination::Make(const SinkSettings& settings, const RunContext& context,
                                               const Target& target, const Json& saved) {
  Site site{settings, context, target, saved.at("path").get<std::string>(), saved.at("before")};
  if (settings.single_file) return std::make_unique<SingleFile>(std::move(site));
  return std::make_unique<Folder>(std::move(site));
}

}  // namespace culvert::file
