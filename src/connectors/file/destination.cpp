#include "connectors/file/destination.h"

#include <algorithm>
#include <set>

#include "api/scheduled.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/threads.h"
#include "connectors/file/partition_scope.h"
#include "data/java_time.h"
#include "io/folder_swap.h"
#include "io/json_files.h"

namespace culvert::file {
namespace {

using Depth = FileSystem::Depth;

constexpr size_t kChangesAtOnce = 8;
constexpr const char* kHiddenStart = ".culvert-";

/// What a folder's data is taken to be: files of the commonest formats, and of the one being written.
std::vector<FileEntry> DataFiles(const SinkSettings& settings, const FileSystem& files, const std::string& folder) {
  std::vector<FileEntry> entries = files.List(folder, Depth::kVisible);
  std::erase_if(entries, [&](const FileEntry& file) {
    const auto format = FormatOfName(file.path);
    const bool is_common = format && *format <= Format::kParquet && CodecOfName(file.path) == Codec::kNone;
    return !is_common && format != settings.encoding.format && !file.path.ends_with(settings.encoding.suffix);
  });
  return entries;
}

struct Site {
  const SinkSettings& settings;
  RunContext context;
  FileSystemPtr files;
  TableSchema table;  ///< The columns in the files.
  std::string path;
  std::string before;  ///< What Inspect said.
  /// By path without its number, the next one to try. Shared, since tables may share a folder.
  std::shared_ptr<std::map<std::string, int64_t>> numbers;

  StagedFile Open(const std::string& hidden, const std::string& final_path, ByteSource* old = nullptr) const {
    return {hidden, std::make_unique<EncodedFile>(settings.encoding, context, table, files->Stage(hidden, final_path),
                                                  BaseName(final_path), old)};
  }
};

/// Written beside its final name, and published once it is whole.
class SingleFile final : public Destination, private Site {
 public:
  explicit SingleFile(Site site)
      : Site(std::move(site)),
        hidden_(JoinPath(ParentPath(path), Formatted(".culvert-{}-{}.tmp", context.run_id, StableHash(path)))) {}

  StagedFile Stage(const std::string& /*subfolder*/) const override {
    if (before.empty() || settings.mode.replaces()) return Open(hidden_, path);
    const auto old = Decompress(StreamOf(files->Open(FileEntry::FromStamp(path, before))), settings.encoding.codec,
                                std::numeric_limits<int64_t>::max());
    return Open(hidden_, path, old.get());
  }

  void Sync() const override { files->Sync(); }
  void Commit(const Strings& /*staged*/) const override {}
  void DiscardUncommitted() const override {}  // the next Stage overwrites it

  void Finish(int64_t rows) const override {
    if (HasPublished()) {
      files->Publish(hidden_, path);  // an earlier try may not have got to the sync
      return Sync();
    }
    if (!settings.mode.replaces() && Inspect(settings, *files, path) != before)
      throw Error(Code::kFailed,
                  Formatted("'{}{}' was changed by something else during the run", files->prefix(), path),
                  "run the job again");
    if (!before.empty() && settings.mode.replaces()) settings.mode.CheckReplacement(files->prefix() + path, rows);
    if (rows == 0) Stage("").file->Close();
    // An object that is replaced by the same bytes keeps its stamp.
    if (!files->IsStaged(hidden_) && (files->files_grow() || before.empty()))
      throw Error(Code::kFailed, Formatted("the unpublished rows of '{}{}' are gone", files->prefix(), path),
                  "pass --fresh to start anew");
    Sync();
    files->Publish(hidden_, path);
    Sync();
  }

  bool HasPublished() const override { return !files->IsStaged(hidden_) && Inspect(settings, *files, path) != before; }
  void Abort(bool /*take_back*/) const override { files->Discard(hidden_); }

 private:
  std::string hidden_;
};

/// Files are written in a hidden folder inside the target and moved up by their epoch's commit. When old files are to
/// be replaced, or the load is atomic, committed ones wait there until the end. The run knows its files by its id in
/// their names, or else by lists that it writes there before it publishes them.
class Folder final : public Destination, private Site {
 public:
  Folder(Site site, std::optional<PartitionScope> scope)
      : Site(std::move(site)),
        hidden_(JoinPath(path, kHiddenStart + context.run_id)),
        scope_(std::move(scope)),
        replaces_(settings.mode.replaces() && !before.empty()),
        is_atomic_(settings.mode.atomic || scope_),
        waits_(replaces_ || is_atomic_) {}

  StagedFile Stage(const std::string& subfolder) const override {
    const std::string name = settings.encoding.format == Format::kBinary ? subfolder : NewName(subfolder);
    if (!IsContainedPath(name))
      throw Error(Code::kFailed, Formatted("the path '{}' leads outside the target folder", Excerpt(name)));
    if (scope_ && !scope_->Takes(JoinPath(path, name))) {
      throw Error(Code::kFailed,
                  Formatted("incoming rows of {} are outside replace_where ({}), so nothing was replaced", subfolder,
                            Excerpt(settings.mode.replace_where, 200)),
                  "give the source the same condition, or widen replace_where");
    }
    return Open(JoinPath(hidden_, name + kStaged), JoinPath(path, name));
  }

  void Sync() const override { files->Sync(); }

  void Commit(const Strings& staged) const override {
    if (settings.exact_names && !waits_ && !context.streaming) {
      WriteList(StableHash(Join(staged, "\n")), staged);
    } else if (!waits_) {
      WriteList("begun", {});  // shows a run that has lost its state
    }
    Change(staged, [&](const std::string& file) {
      if (waits_) {
        files->Restage(file, file.substr(0, file.rfind('.')) + kReady);
      } else {
        files->Publish(file, FinalPath(file));
      }
      FailPoint("commit.file_published");
    });
  }

  void DiscardUncommitted() const override {
    for (const auto& file : Hidden(kStaged)) files->Discard(file);
  }

  void Finish(int64_t rows) const override {
    files->CreateFolder(path);
    if (waits_) PublishAll(rows);
    Sync();
    DiscardHidden();
  }

  bool HasPublished() const override { return !OwnFiles().empty(); }

  void Abort(bool take_back) const override {
    // Once a replacement has begun, its files may be the only ones left.
    if (take_back && !replaces_)
      Change(Strings(std::from_range, OwnFiles()), [&](const auto& file) { files->Remove(file); });
    DiscardHidden();
  }

 private:
  static constexpr const char* kStaged = ".tmp";
  static constexpr const char* kReady = ".ready";
  static constexpr const char* kList = ".list";

  /// Several at a time, since each may cost round trips.
  void Change(const Strings& paths, const std::function<void(const std::string&)>& change) const {
    ParallelFor(paths.size(), kChangesAtOnce, [&](size_t /*worker*/, size_t index) { change(paths[index]); });
    Sync();
  }

  std::string NewName(const std::string& subfolder) const {
    std::string stem =
        ReplaceAll(settings.name_expression, "${transactionId}", Formatted("{}_{}", context.run_id, RandomId()));
    stem = JoinPath(subfolder, ReplaceAll(ReplaceAll(stem, "${uuid}", RandomId()), "${now}",
                                          FormatNow(settings.name_time_pattern)));
    if (!settings.exact_names)
      return stem + (settings.flavor == Flavor::kSeaTunnel ? "_0" : "") + settings.encoding.suffix;
    for (int64_t& number = (*numbers)[JoinPath(path, stem)];;) {
      std::string name = Formatted("{}_{}{}", stem, number++, settings.encoding.suffix);
      const std::string hidden = JoinPath(hidden_, name);
      if (!files->Stat(hidden + kStaged) && (!waits_ || !files->Stat(hidden + kReady)) &&
          (replaces_ || !files->Stat(JoinPath(path, name))))
        return name;
    }
  }

  std::string FinalPath(const std::string& hidden) const {
    return JoinPath(path, hidden.substr(hidden_.size() + 1, hidden.rfind('.') - hidden_.size() - 1));
  }

  Strings Hidden(std::string_view extension) const {
    Strings paths;
    for (auto& entry : files->List(hidden_, Depth::kAll)) {
      if (entry.path.ends_with(extension)) paths.push_back(std::move(entry.path));
    }
    return paths;
  }

  void WriteList(const std::string& name, const Strings& staged) const {
    const std::string list = JoinPath(hidden_, name + kList);
    if (files->Stat(list)) return;
    const Strings paths(std::from_range,
                        staged | std::views::transform([&](const auto& hidden) { return FinalPath(hidden); }));
    SaveJson(*files, list + kStaged, list, paths);
  }

  /// Those that are published.
  std::set<std::string> OwnFiles() const {
    std::set<std::string> listed;
    for (const Json& list : LoadJsonFiles(*files, hidden_, kList)) listed.insert_range(list.get<Strings>());
    std::set<std::string> own;
    for (auto& entry : files->List(path, Depth::kAll)) {
      if (entry.path.starts_with(JoinPath(path, kHiddenStart))) continue;
      if (listed.contains(entry.path) || BaseName(entry.path).contains(context.run_id))
        own.insert(std::move(entry.path));
    }
    return own;
  }

  /// The data files that are to go.
  Strings OldFiles(const Strings& ready, int64_t rows) const {
    if (!replaces_) return {};
    std::set<std::string> own = OwnFiles();
    for (const auto& file : ready) own.insert(FinalPath(file));
    if (own.empty() && rows > 0) return {};  // the list is gone, so this was done before
    Strings old;
    for (const auto& file : DataFiles(settings, *files, path)) {
      if (!own.contains(file.path) && (!scope_ || scope_->Takes(file.path))) old.push_back(file.path);
    }
    return old;
  }

  void PublishAll(int64_t rows) const {
    const Strings ready = Hidden(kReady);
    const Strings old = OldFiles(ready, rows);
    if (!old.empty()) settings.mode.CheckReplacement(files->prefix() + path, rows);
    if (ready.empty() && old.empty()) return;
    if (settings.exact_names) WriteList("all", ready);
    if (is_atomic_ && settings.store.is_local()) {
      FolderChange change{.removed = {old.begin(), old.end()}};
      for (const auto& file : ready) change.added[FinalPath(file)] = file;
      if (ChangeAtOnce(change, change.Folder() / "" == Path(path) / "" ? OuterTwin() : JoinPath(hidden_, "twin")))
        return;
    }
    Change(ready, [&](const auto& file) { files->Publish(file, FinalPath(file)); });
    FailPoint("finish.published");
    Change(old, [&](const auto& file) { files->Remove(file); });
  }

  /// For exchanging the whole folder.
  std::string OuterTwin() const {
    return (Path(path) / "").parent_path().parent_path() /
           Formatted("{}{}-{}", kHiddenStart, context.run_id, StableHash(path));
  }

  void DiscardHidden() const {
    if (is_atomic_ && settings.store.is_local()) files->DiscardFolder(OuterTwin());
    files->DiscardFolder(hidden_);
  }

  std::string hidden_;
  std::optional<PartitionScope> scope_;
  bool replaces_;
  bool is_atomic_;
  bool waits_;
};

}  // namespace

std::string Destination::Inspect(const SinkSettings& settings, const FileSystem& files, const std::string& path) {
  const auto entry = files.Stat(path);
  const bool is_special = !entry && settings.store.is_local() && std::filesystem::exists(path);
  if (is_special || (entry && entry->is_folder == settings.single_file)) {
    throw Error(
        Code::kJob,
        Formatted("'{}{}' is not {}", files.prefix(), path, settings.single_file ? "an ordinary file" : "a folder"),
        "a folder's path ends in '/', and a file's in its extension");
  }
  if (!settings.single_file) return DataFiles(settings, files, path).empty() ? "" : "files";
  return entry && entry->size > 0 ? entry->Stamp() : "";
}

Strings Destination::Leftovers(const SinkSettings& settings, const RunContext& context, const FileSystemPtr& files,
                               const std::string& path, bool removes) {
  const std::string start = JoinPath(path, kHiddenStart);
  std::set<std::string> runs;
  for (const auto& entry : files->List(path, Depth::kAll)) {
    if (entry.path.starts_with(start + context.run_id.substr(0, kJobTagLength)))
      runs.insert(entry.path.substr(start.size(), entry.path.find('/', start.size()) - start.size()));
  }
  Strings places;
  for (const auto& run : runs) {
    places.push_back(Formatted("{}{}{}", files->prefix(), start, run));
    Site site{.settings = settings, .context = context, .files = files, .path = path, .before = "files"};
    site.context.run_id = run;
    if (removes) Folder(std::move(site), {}).Abort(/*take_back=*/!context.streaming);
  }
  return places;
}

std::vector<std::unique_ptr<Destination>> Destination::ForPlan(const SinkSettings& settings, const RunContext& context,
                                                               const SinkPlan& plan) {
  const FileSystemPtr files = settings.store.Connect(context.cancel);
  const auto numbers = std::make_shared<std::map<std::string, int64_t>>();
  std::vector<std::unique_ptr<Destination>> destinations;
  for (size_t i = 0; i < plan.targets.size(); ++i) {
    Site site{
        settings, context, files, plan.targets[i].schema, plan.details[i].at("path"), plan.details[i].at("before"),
        numbers};
    std::optional<PartitionScope> scope;
    if (!settings.mode.replace_where.empty()) scope.emplace(settings, site.table, site.path);
    site.table.Project(settings.FileColumns(site.table) | std::ranges::to<std::vector<size_t>>());
    if (settings.single_file) {
      destinations.push_back(std::make_unique<SingleFile>(std::move(site)));
    } else {
      destinations.push_back(std::make_unique<Folder>(std::move(site), std::move(scope)));
    }
  }
  return destinations;
}

}  // namespace culvert::file
