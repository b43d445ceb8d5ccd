// Writing a table's rows again, and removing its old snapshots.
#include <algorithm>

#include "base/formatted.h"
#include "base/log.h"
#include "base/log_scope.h"
#include "connectors/paimon/merge.h"
#include "connectors/paimon/table.h"

namespace culvert::paimon {
namespace {

using lake::Member;

std::map<Bucket, Entries> ByBucket(Entries files) {
  std::map<Bucket, Entries> buckets;
  for (Entry& file : files) buckets[file.bucket].push_back(std::move(file));
  return buckets;
}

int64_t BytesOf(const Entries& files) {
  return std::ranges::fold_left(files | std::views::transform(&Entry::bytes), int64_t{0}, std::plus());
}

/// Of text such as `1 h`; nothing if it is not understood.
std::optional<int64_t> ToMilliseconds(const std::string& text) {
  static const std::map<std::string, int64_t> units = {
      {"", 1},          {"ms", 1},           {"s", 1000},       {"sec", 1000},
      {"second", 1000}, {"m", 60'000},       {"min", 60'000},   {"minute", 60'000},
      {"h", 3'600'000}, {"hour", 3'600'000}, {"d", 86'400'000}, {"day", 86'400'000}};
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string unit = Lower(Trim(text.substr(digits)));
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  if (!units.contains(unit) || digits > 10) return std::nullopt;
  return ToInteger(text.substr(0, digits)).transform([&](int64_t count) { return count * units.at(unit); });
}

}  // namespace

int Table::top_level() const {
  return static_cast<int>(schema().Number("num-levels", schema().Number("num-sorted-run.compaction-trigger", 5) + 1)) -
         1;
}

/// The inputs are of one bucket. At the top level they must be all of its files, since deletes are dropped there.
void Table::Rewrite(const Entries& inputs, int level, const RowChange& change, Delta& delta) {
  const lake::Filter everything;
  const std::vector<Json> tasks = TasksOf(inputs);
  lake::RowStream stream =
      lake::Chain(tasks.size(), [&](size_t index) { return ReadChanges(tasks[index], schema().fields, everything); });
  if (enforces_key() && level >= top_level()) stream = WithoutDeleted(std::move(stream));
  for (const Entry& file : inputs) delta.Remove(file);
  std::optional<BucketWriter> writer;
  for (bool more = true; more;) {
    lake::CheckNotStopped(context_);
    const lake::RowsPtr rows = stream();
    more = rows != nullptr;
    if (more && rows->num_rows() > 0) {
      if (!writer) writer.emplace(*this, inputs[0].bucket, level);
      writer->Write(*change(rows));
    }
    if (!writer || (more && writer->bytes() < schema().target_file_bytes())) continue;
    const lake::NewFile file = writer->Close(/*is_compacted=*/true);
    writer.reset();
    lake::Publish(storage_, file.hidden, file.location);
    delta.scratch.push_back(file.location);
    delta.entries.push_back(Entry::FromRecord(file.entry));
  }
}

void Table::Fill(const Field& field, const ArrayPtr& value) {
  Fields all = fields();
  if (enforces_key()) all.append_range(ChangeFields());
  lake::RetryConflicts(context_, [&] {
    const Json latest = Latest();
    Delta delta{.kind = "OVERWRITE"};
    for (const auto& [bucket, files] : ByBucket(FilesOf(latest)))
      Rewrite(
          files, enforces_key() ? top_level() : 0,
          [&](const lake::RowsPtr& rows) { return lake::WithValue(*rows, all, field, *value); }, delta);
    return delta.entries.empty() || TryCommit(latest, delta, 0);
  });
}

/// A bucket is a series of sorted runs, the newest first: each file of level 0, and then each level. When there are too
/// many, the newest are merged, as far as the next one is not larger than all before it together.
void Table::CompactRuns(const Entries& files, Delta& delta) {
  std::vector<Entries> runs;
  std::map<int, Entries> levels;
  for (const Entry& file : std::views::reverse(files))
    (file.level == 0 ? runs.emplace_back() : levels[file.level]).push_back(file);
  runs.append_range(std::views::values(levels));
  if (std::ssize(runs) <= schema().Number("num-sorted-run.compaction-trigger", 5) || runs[0][0].level != 0) return;
  Entries inputs;
  auto next = runs.begin();
  for (; next != runs.end() && (next->front().level <= 1 || BytesOf(*next) <= BytesOf(inputs)); ++next)
    inputs.append_range(*next);
  const int level = next != runs.end() ? next->front().level - 1 : top_level();
  if (next == runs.end() || level < top_level()) Rewrite(inputs, level, std::identity(), delta);
}

void Table::Maintain(bool expires) {
  if (schema().IsOn("write-only")) return;
  const Json latest = Latest();
  Delta delta{.kind = "COMPACT"};
  for (const auto& [bucket, files] : ByBucket(FilesOf(latest))) {
    if (enforces_key()) CompactRuns(files, delta);
    if (enforces_key() || schema().buckets() > 0)
      continue;  // the buckets of a table without a key keep their rows' order
    const std::vector sizes(std::from_range, files | std::views::transform(&Entry::bytes));
    for (const auto& chosen : lake::ChooseSmallFiles(sizes, schema().target_file_bytes()))
      Rewrite({std::from_range, chosen | std::views::transform([&](size_t index) { return files[index]; })}, 0,
              std::identity(), delta);
  }
  if (!delta.entries.empty() && !TryCommit(latest, delta, 0))
    LogDebug("another writer changed '{}', so its files will be merged later", location_);
  if (expires) Expire();
}

/// Only where nothing but the snapshots refers to files.
void Table::Expire() {
  constexpr size_t kMostAtOnce = 50;
  const auto max_age = ToMilliseconds(schema().Option("snapshot.time-retained", "1h"));
  const int64_t last = Latest().at("id");
  std::set<int64_t> ids;
  for (const std::string& name : storage_.List(location_ + "/snapshot")) {
    if (name.starts_with("snapshot-")) ids.insert(ToInteger(name.substr(name.find('-') + 1)).value_or(last));
  }
  if (!max_age || ids.empty()) return;
  const int64_t least = std::max<int64_t>(schema().Number("snapshot.num-retained.min", 10), 1);
  const int64_t most = schema().Number("snapshot.num-retained.max", INT32_MAX);
  std::vector<Json> line{ReadSnapshot(*ids.begin())};  // those that go, and the first that stays
  for (int64_t id = *ids.begin() + 1; last - id + 1 >= least && line.size() <= kMostAtOnce; ++id) {
    Json next = ReadSnapshot(id);
    if (last - id + 1 < most && next.at("timeMillis") >= NowMs() - *max_age) break;
    line.push_back(std::move(next));
  }
  const auto has_files = [&](const char* folder) {
    return !storage_.List(JoinPath(location_, folder), FileSystem::Depth::kAll).empty();
  };
  if (line.size() == 1 || std::ranges::any_of(std::array{"tag", "branch", "consumer", "changelog"}, has_files)) return;
  std::set<std::string> unused;
  for (const Json& snapshot : line) {
    const auto note = [&](const std::string& file) {
      &snapshot == &line.back() ? void(unused.erase(file)) : void(unused.insert(file));
    };
    for (const char* list : {"baseManifestList", "deltaManifestList", "indexManifest"}) {
      if (Member(snapshot, list).is_string()) note(manifests_.LocationOf(snapshot[list]));
    }
    for (const Json& manifest : manifests_.ListOf(snapshot)) note(manifests_.LocationOf(manifest.at("_FILE_NAME")));
    for (const auto& [bucket, file] : IndexOf(snapshot))
      note(Formatted("{}/index/{}", location_, file.at("_FILE_NAME").get<std::string>()));
    for (const Json& manifest :
         manifests_.ReadRecords(&snapshot == line.data() ? Json() : snapshot.at("deltaManifestList"))) {
      for (const Entry& file : manifests_.Read(manifest)) {
        if (!file.is_added) unused.insert(LocationOf(file));
      }
    }
  }
  for (const Json& snapshot : {line.back(), Latest()}) {  // a file that moves to another level is removed and added
    for (const Entry& file : FilesOf(snapshot)) unused.erase(LocationOf(file));
  }
  for (const Json& snapshot : line | std::views::take(line.size() - 1))
    storage_.Remove(SnapshotFile(snapshot.at("id")));
  storage_.Replace(location_ + "/snapshot/EARLIEST", line.back().at("id").dump());
  storage_.Sync();
  for (const std::string& file : unused) storage_.Remove(file);
}

}  // namespace culvert::paimon
