// Writing a table's rows again, and removing its old snapshots.
#include <algorithm>

#include "base/log.h"
#include "base/log_scope.h"
#include "connectors/iceberg/table.h"

namespace culvert::iceberg {
namespace {

using lake::Member;

/// The next checkpoint waits for a compaction, so a backlog is worked off a part at a time.
constexpr int64_t kMostBytesAtOnce = 1 << 30;

}  // namespace

/// The inputs are of one partition.
void Table::Rewrite(const Entries& inputs, const Files& files,
                    const std::function<lake::RowsPtr(lake::RowsPtr)>& change, Delta& delta) {
  const Fields all = fields();
  const lake::Filter everything;
  const lake::RowStream stream = lake::Chain(inputs.size(), [&](size_t index) {
    return Read(TaskOf(*inputs[index], files.DeletesOf(*inputs[index])), all, everything);
  });
  std::unique_ptr<lake::FileWriter> writer;
  while (const lake::RowsPtr rows = stream()) {
    lake::CheckNotStopped(context_);
    if (rows->num_rows() == 0) continue;
    if (writer == nullptr) writer = BeginFile(inputs[0]->spec_id, inputs[0]->partition, all);
    writer->Write(*change(rows));
    if (writer->bytes() >= target_file_bytes()) AddFile(*std::exchange(writer, nullptr), all, *inputs[0], delta);
  }
  if (writer != nullptr) AddFile(*writer, all, *inputs[0], delta);
  for (const EntryPtr& file : inputs) delta.Remove(*file, files);
}

void Table::Fill(const Field& field, const ArrayPtr& value) {
  lake::RetryConflicts(context_, [&] {
    Refresh();
    const Files files = CurrentFiles();
    const Fields all = fields();
    Delta delta;
    for (const EntryPtr& file : files.data())
      Rewrite(
          {file}, files, [&](const lake::RowsPtr& rows) { return lake::WithValue(*rows, all, field, *value); }, delta);
    return files.data().empty() || TryCommit(delta, 0);
  });
}

void Table::Compact() {
  const Files files = CurrentFiles();
  std::map<std::pair<int, Values>, Entries> partitions;
  std::vector<Entries> groups;
  for (const EntryPtr& file : files.data()) {
    if (!file->is_parquet) return;
    int64_t deleted = 0;
    for (const EntryPtr& deletes : files.OwnDeletesOf(*file)) deleted += deletes->rows;
    const bool is_hollow = deleted * 3 > file->rows && file->bytes >= target_file_bytes() / 64;
    (is_hollow ? groups.emplace_back() : partitions[{file->spec_id, file->partition}]).push_back(file);
  }
  for (Entries& entries : std::views::values(partitions)) {
    std::ranges::stable_sort(entries, {}, &Entry::sequence);
    const std::vector sizes(std::from_range, entries | std::views::transform(&Entry::bytes));
    for (const auto& chosen : lake::ChooseSmallFiles(sizes, target_file_bytes()))
      groups.emplace_back(std::from_range,
                          chosen | std::views::transform([&](size_t index) { return entries[index]; }));
  }
  Delta delta;
  for (int64_t bytes = 0; Entries& group : groups) {
    group.erase(
        std::ranges::find_if(
            group, [&](const EntryPtr& file) { return std::exchange(bytes, bytes + file->bytes) > kMostBytesAtOnce; }),
        group.end());
    if (!group.empty()) Rewrite(group, files, std::identity(), delta);
  }
  if (!delta.removed.empty() && !TryCommit(delta, 0, /*keeps_rows=*/true))
    LogDebug("another writer changed '{}', so its files will be merged later", id_.ToString());
}

/// Only where the history is one line, so that a file which a snapshot removed is in no later one.
void Table::Expire() {
  const Json& json = metadata_.json();
  const int64_t max_age = metadata_.Number("history.expire.max-snapshot-age-ms", -1);
  const Json& refs = Member(json, "refs");
  if (max_age < 0 || EqualsIgnoreCase(metadata_.Property("gc.enabled"), "false") || refs.size() != 1 ||
      Member(refs, "main").size() != 2)
    return;
  std::deque<Json> line;
  for (const Json* snapshot = metadata_.current(); snapshot != nullptr && line.size() <= json["snapshots"].size();
       snapshot = metadata_.FindSnapshot(Member(*snapshot, "parent-snapshot-id")))
    line.push_front(*snapshot);
  if (line.size() != json["snapshots"].size()) return;
  const int64_t kept = std::max<int64_t>(metadata_.Number("history.expire.min-snapshots-to-keep", 1), 1);
  Json ids = Json::array();
  // A reader that began while a snapshot was current has that long too.
  while (std::ssize(line) - std::ssize(ids) > kept && line[ids.size() + 1].at("timestamp-ms") < NowMs() - max_age)
    ids.push_back(line[ids.size()]["snapshot-id"]);
  if (ids.size() <= line.size() / 10) return;
  std::set<std::string> unused;
  for (size_t index = 0; index <= ids.size(); ++index) {
    if (index < ids.size()) unused.emplace(line[index].at("manifest-list"));
    for (const Json& manifest : ReadManifestList(*storage_, line[index])) {
      const std::string path = manifest.at("manifest_path");
      index < ids.size() ? void(unused.insert(path)) : void(unused.erase(path));
      if (index == 0 || manifest["added_snapshot_id"] != line[index]["snapshot-id"] ||
          manifest["deleted_files_count"] == 0)
        continue;
      ReadManifest(*storage_, metadata_, manifest, [&](const Entry& entry) {
        if (entry.status == Entry::kDeleted && entry.path.starts_with(location() + "/")) unused.insert(entry.path);
      });
    }
  }
  for (const Json& manifest : Manifests()) {  // a file may have been added again
    for (const EntryPtr& entry : LiveEntries(manifest)) unused.erase(entry->path);
  }
  if (!Swap(Json::array({{{"action", "remove-snapshots"}, {"snapshot-ids", ids}}}))) return;
  for (const std::string& file : unused) storage_->Remove(file);
}

void Table::Maintain(bool expires) {
  Compact();
  if (expires) Expire();
}

}  // namespace culvert::iceberg
