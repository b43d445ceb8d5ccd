#include "connectors/hive/destination.h"

#include <algorithm>
#include <set>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/threads.h"
#include "connectors/hive/listing.h"
#include "io/json_files.h"

namespace culvert::hive {
namespace {

using Depth = FileSystem::Depth;

constexpr size_t kChangesAtOnce = 8;
constexpr size_t kMaxRememberedFolders = 10'000;
constexpr const char* kHiddenFolder = ".culvert-";
constexpr const char* kSideFolder = "_culvert_";
constexpr const char* kStaged = ".tmp";
constexpr const char* kCommitted = ".list";
constexpr const char* kReplaced = ".replaced";

/// By partition, the folder that its files go to.
std::map<std::string, std::string> FoldersOf(const std::vector<StagedFile>& files) {
  std::map<std::string, std::string> folders;
  for (const StagedFile& file : files) {
    if (folders.try_emplace(file.partition, file.location).first->second == file.location) continue;
    throw Error(Code::kFailed, Formatted("the partition '{}' was moved during the run", file.partition),
                "pass --fresh to start anew");
  }
  return folders;
}

bool TakesAll(const std::string& /*partition*/) { return true; }

}  // namespace

Destination::Destination(const SinkSettings& settings, Session& session, const RunContext& context, Table table,
                         std::span<const TableSchema> inputs)
    : settings_(settings),
      session_(session),
      context_(context),
      table_(std::move(table)),
      inputs_(inputs.begin(), inputs.end()),
      base_(table_.location().substr(0, table_.location().find(std::string("/") + kSideFolder))),
      is_allowed_(TestOf(settings.Conditions())) {
  const bool names_one = settings.fixed_values.size() == table_.partition_columns().size();
  if (settings.mode.replaces() || (settings.overwrites && names_one)) clearings_.push_back(is_allowed_);
  for (const auto& sql : LoadSql::Fill(settings.sql.pre, Subjects(0))) clearings_.push_back(TestOf(ParseClearing(sql)));
  for (const auto& sql : LoadSql::Fill(settings.sql.check, Subjects(0))) TestOf(CountCheck::Parse(sql).scope);
}

Destination::Test Destination::TestOf(const Strings& conditions) const {
  if (!conditions.empty() && !table_.is_partitioned()) {
    throw Error(Code::kJob,
                Formatted("table '{}' has no partitions for the condition {} to choose", table_.schema().id.ToString(),
                          Excerpt(conditions[0], 200)),
                "Hive's files are replaced and counted by whole partitions");
  }
  std::vector<PartitionCondition> tests;
  tests.reserve(conditions.size());
  for (const auto& condition : conditions)
    tests.emplace_back(condition, std::vector(std::from_range, table_.partition_columns()));
  return [tests](const std::string& partition) {
    const PartitionValues values = ValuesOf(partition);
    return std::ranges::all_of(tests, [&](const PartitionCondition& test) { return test.Takes(values); });
  };
}

Destination::Test Destination::TestOf(const Scope& scope) const {
  const TableId& id = table_.schema().id;
  if (Lower(scope.table) != id.table && Lower(scope.table) != id.ToString()) {
    throw Error(Code::kJob, Formatted("a statement is about '{}', but the target is '{}'", scope.table, id.ToString()),
                "write ${target_table}");
  }
  return TestOf(scope.condition.empty() ? Strings{} : Strings{scope.condition});
}

std::vector<LoadSql::Subject> Destination::Subjects(int64_t rows_written) const {
  const TableId& id = table_.schema().id;
  std::vector<LoadSql::Subject> subjects;
  subjects.reserve(inputs_.size());
  for (const TableSchema& input : inputs_) {
    subjects.push_back(
        {input, QuoteDoubling(id.database, '`') + "." + QuoteDoubling(id.table, '`'), std::exchange(rows_written, 0)});
  }
  return subjects;
}

bool Destination::IsCleared(const std::string& partition) const {
  return std::ranges::any_of(clearings_, [&](const Test& takes) { return takes(partition); });
}

bool Destination::HasData() {
  return std::ranges::any_of(session_.metastore().Parts(table_, is_allowed_),
                             [&](const Part& part) { return !session_.Locate(part.location()).DataFiles().empty(); });
}

/// Readers of the table's folder pass over it, but Hive reads a partition that lies there.
std::string Destination::SideFolder(const std::string& partition) const {
  return JoinPath(JoinPath(base_, kSideFolder + context_.run_id), partition.empty() ? "rows" : partition);
}

std::string Destination::ChooseFolder(const std::string& partition) {
  const std::string name = table_.schema().id.ToString();
  if (!is_allowed_(partition)) {
    throw Error(Code::kFailed,
                Formatted("rows for the partition '{}' of '{}' lie outside replace_where", partition, name),
                "filter the source, or widen the condition");
  }
  if (partition.contains(file::kNullPartition))
    LogWarning("NULL and empty values go to the partition '{}' of '{}', and are read as NULL", partition, name);
  const std::vector<Part> existing = session_.metastore().PartsCalled(table_, {partition});
  if (existing.empty()) return JoinPath(base_, partition);
  const Part& part = existing[0];
  const bool fits = session_.Locate(part.location()).files == Base().files && table_.IsLike(part);
  const bool is_replaced = settings_.overwrites || IsCleared(partition);
  if (is_replaced && (settings_.mode.atomic || !fits)) return SideFolder(partition);
  if (fits) return part.location();
  throw Error(Code::kFailed,
              Formatted("the partition '{}' of '{}' has another format or file system than the table", partition, name),
              "it can be replaced, but not added to");
}

StagedFile Destination::NewFile(const std::string& partition) {
  if (folders_.size() > kMaxRememberedFolders) folders_.clear();
  if (!folders_.contains(partition)) folders_.emplace(partition, ChooseFolder(partition));
  return {partition, folders_[partition], Formatted("part-{}-{}", context_.run_id, RandomId())};
}

Place Destination::Base() { return session_.Locate(base_); }

std::string Destination::Hidden(const std::string& name) {
  return JoinPath(JoinPath(Base().path, kHiddenFolder + context_.run_id), name);
}

std::unique_ptr<ByteSink> Destination::Stage(const StagedFile& file) {
  return Base().files->Stage(Hidden(file.name + kStaged), JoinPath(session_.Locate(file.location).path, file.name));
}

void Destination::Sync() { Base().files->Sync(); }

bool Destination::IsOwn(const FileEntry& file) const { return BaseName(file.path).contains(context_.run_id); }

bool Destination::HasOwnFiles(const std::string& location) {
  return std::ranges::any_of(session_.Locate(location).DataFiles(), [&](const FileEntry& file) { return IsOwn(file); });
}

void Destination::RemoveFiles(const std::string& location, bool own) {
  const Place place = session_.Locate(location);
  const std::vector<FileEntry> files = place.files->List(place.path, Depth::kVisible);
  ParallelFor(files.size(), kChangesAtOnce, [&](size_t /*worker*/, size_t index) {
    if (IsOwn(files[index]) == own) place.files->Remove(files[index].path);
  });
  place.files->Sync();
}

void Destination::Save(const std::string& name, const Json& content) {
  SaveJson(*Base().files, Hidden(name + kStaged), Hidden(name), content);
}

std::vector<Json> Destination::Load(const std::string& extension) {
  return LoadJsonFiles(*Base().files, Hidden(""), extension);
}

std::vector<StagedFile> Destination::Committed() {
  std::vector<StagedFile> files;
  for (const Json& list : Load(kCommitted)) files.append_range(list.get<std::vector<StagedFile>>());
  return files;
}

void Destination::Commit(const std::vector<StagedFile>& files) {
  if (!settings_.waits()) return Publish(files, {});
  const std::string list = files.at(0).name + kCommitted;
  if (!Base().files->Stat(Hidden(list))) Save(list, files);
}

void Destination::DiscardUncommitted() {
  std::set<std::string> committed;
  for (const StagedFile& file : Committed()) committed.insert(file.name + kStaged);
  const FileSystemPtr files = Base().files;
  for (const FileEntry& entry : files->List(Hidden(""), Depth::kDirect)) {
    if (entry.path.ends_with(kStaged) && !committed.contains(BaseName(entry.path))) files->Discard(entry.path);
  }
}

void Destination::Check(int64_t rows_written) {
  if (settings_.sql.check.empty() || HasPublished()) return;  // it has passed before
  const std::vector<StagedFile> files = Committed();
  const auto folders = FoldersOf(files);
  const auto answer = [&](const std::string& sql) {
    const CountCheck check = CountCheck::Parse(sql);
    const Test takes = TestOf(check.scope);
    int64_t count = 0;
    for (const StagedFile& file : files) count += takes(file.partition) ? file.rows : 0;
    const auto staying = session_.metastore().Parts(table_, [&](const std::string& partition) {
      return takes(partition) && !IsCleared(partition) && !(settings_.overwrites && folders.contains(partition));
    });
    const auto reader = ReadListed(context_, session_, Listing::Of(session_, table_, staying), {}, "");
    for (size_t file = 0; file < reader->file_count(); ++file) {
      reader->Begin(file, std::nullopt);
      while (const auto rows = reader->Next()) count += rows->batch.size();
    }
    return std::vector<Strings>{{check.Holds(count) ? "true" : Formatted("false, as the count is {}", count)}};
  };
  settings_.sql.RunChecks(Subjects(rows_written), answer, /*may_rerun=*/true);
}

/// A partition that has files of this run was dealt with by an earlier try.
std::vector<Destination::Replaced> Destination::FindReplaced(const std::vector<StagedFile>& files) {
  const auto folders = FoldersOf(files);
  std::vector<Replaced> replaced;
  for (const Part& part : session_.metastore().Parts(table_, [&](const std::string& partition) {
         return IsCleared(partition) || (settings_.overwrites && folders.contains(partition));
       })) {
    if (table_.is_partitioned() && session_.Locate(part.location()) == Base()) {
      throw Error(Code::kFailed, Formatted("the partition '{}' has the whole folder of its table", part.name()),
                  "drop or move it in Hive");
    }
    if (HasOwnFiles(part.location())) continue;
    const std::string unwritten = settings_.mode.atomic ? SideFolder(part.name()) : part.location();
    replaced.push_back({part.name(), part.location(), file::ValueOf(folders, part.name(), unwritten)});
  }
  return replaced;
}

void Destination::Publish(const std::vector<StagedFile>& files, const std::vector<Replaced>& replaced) {
  std::map<std::string, std::string> folders = FoldersOf(files);
  for (const Replaced& old : replaced) folders.emplace(old.partition, old.to);
  std::vector<Part> stale;
  std::vector<Part> moved;
  for (Part& part : session_.metastore().PartsCalled(table_, {std::from_range, std::views::keys(folders)})) {
    const std::string folder = folders.extract(part.name()).mapped();
    if (session_.Locate(part.location()) == session_.Locate(folder)) {
      if (part.ExpectNewFiles(table_)) stale.push_back(std::move(part));
    } else if (std::ranges::contains(replaced, part.name(), &Replaced::partition)) {
      Base().files->CreateFolder(session_.Locate(folder).path);
      moved.emplace_back(std::move(part)).MoveTo(folder, table_);
    } else {
      throw Error(Code::kFailed, Formatted("'{}' was moved to '{}' during the run", folder, part.location()),
                  "pass --fresh to start anew");
    }
  }
  session_.metastore().Alter(table_, stale);
  if (table_.is_partitioned()) session_.metastore().ForgetTotals(table_.schema().id);

  Strings paths;
  for (const StagedFile& file : files) paths.push_back(JoinPath(session_.Locate(file.location).path, file.name));
  const FileSystemPtr store = Base().files;
  const std::string hidden = Hidden("");
  ParallelFor(files.size(), kChangesAtOnce, [&](size_t /*worker*/, size_t index) {
    store->Publish(JoinPath(hidden, files[index].name + kStaged), paths[index]);
    FailPoint("commit.file_published");
  });
  Sync();

  std::vector<Part> added;
  for (const auto& [partition, folder] : folders) {
    if (!std::ranges::contains(files, partition, &StagedFile::partition)) continue;  // dropped by an earlier try
    if (settings_.overwrites || IsCleared(partition)) RemoveFiles(folder, /*own=*/false);
    added.push_back(table_.NewPartition(partition, folder, context_.run_id));
  }
  session_.metastore().Alter(table_, moved);
  session_.metastore().Add(table_, added);
  FailPoint("hive.registered");
}

/// A partition that is dropped keeps files that lie outside its table's folder, as in an external table of Hive's.
void Destination::Retire(const Replaced& old, bool is_written) {
  const Place place = session_.Locate(old.from);
  const bool stays = is_written || !table_.is_partitioned();
  const bool is_inside = place == Base() || place.IsBelow(Base());
  if (is_inside || (stays && old.from == old.to)) RemoveFiles(old.from, /*own=*/false);
  if (!stays) session_.metastore().DropPartition(table_, old.partition);
  if (place.IsBelow(Base()) && (!stays || old.from != old.to)) place.files->DiscardFolder(place.path);
}

void Destination::Finish(int64_t rows_written) {
  if (settings_.waits()) {
    const std::vector<StagedFile> files = Committed();
    const std::vector<Json> saved = Load(kReplaced);
    const std::vector<Replaced> replaced = saved.empty() ? FindReplaced(files) : saved[0].get<std::vector<Replaced>>();
    if (saved.empty() && !replaced.empty()) {
      if (settings_.mode.replaces() || settings_.overwrites)
        settings_.mode.CheckReplacement(table_.schema().id.ToString(), rows_written);
      Save(std::string("partitions") + kReplaced, replaced);
    }
    Publish(files, replaced);
    for (const Replaced& old : replaced) Retire(old, HasOwnFiles(old.to));
    FailPoint("hive.replaced");
  }
  Base().files->DiscardFolder(Hidden(""));
}

bool Destination::HasPublished() {
  return HasOwnFiles(base_) ||
         std::ranges::any_of(session_.metastore().Parts(table_, TakesAll),
                             [&](const Part& part) {
                               return !part.location().starts_with(JoinPath(base_, part.name())) &&
                                      HasOwnFiles(part.location());
                             }) ||
         (table_.location() != base_ && HasOwnFiles(table_.location()));
}

void Destination::Abort(bool take_back) {
  take_back &= !settings_.removes_rows();  // once a replacement has begun, its files may be the only ones left
  if (take_back) RemoveFiles(base_, /*own=*/true);
  bool has_data = false;
  bool uses_side_folder = false;
  for (const Part& part : session_.metastore().Parts(table_, TakesAll)) {
    uses_side_folder |= part.location().contains(kSideFolder + context_.run_id);
    if (take_back) RemoveFiles(part.location(), /*own=*/true);
    const bool is_left_empty = part.maker() == context_.run_id && session_.Locate(part.location()).DataFiles().empty();
    if (is_left_empty && table_.is_partitioned()) session_.metastore().DropPartition(table_, part.name());
    has_data |= !is_left_empty;
  }
  if (!uses_side_folder) Base().files->DiscardFolder(JoinPath(Base().path, kSideFolder + context_.run_id));
  Base().files->DiscardFolder(Hidden(""));
  if (!has_data && table_.maker() == context_.run_id) session_.metastore().Drop(table_.schema().id);
}

Strings Destination::UnfinishedRuns(const std::string& tag) {
  const std::string start = JoinPath(Base().path, kHiddenFolder);
  std::set<std::string> runs;
  for (const FileEntry& entry : Base().files->List(Base().path, Depth::kAll)) {
    if (entry.path.starts_with(start + tag)) runs.insert(ParentPath(entry.path).substr(start.size()));
  }
  return {std::from_range, runs};
}

}  // namespace culvert::hive
