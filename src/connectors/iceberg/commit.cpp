#include <algorithm>

#include "api/scheduled.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/log_scope.h"
#include "connectors/iceberg/upsert.h"

namespace culvert::iceberg {
namespace {

using lake::Member;

/// In a snapshot's summary, as RUN:MARK.
constexpr const char* kMarkKey = "culvert.commit";

/// The counts that Iceberg's tools show and plan by.
Json Summarize(const Json* parent, const std::vector<Entry>& added, const std::vector<Entry>& gone) {
  struct Measure {
    const char* name;
    const char* taken;  ///< Its word for what goes.
    int64_t (*of)(const Entry&);
  };
  static constexpr std::array<Measure, 6> kMeasures{
      {{"data-files", "deleted", [](const Entry& file) -> int64_t { return file.content == Entry::kData ? 1 : 0; }},
       {"records", "deleted", [](const Entry& file) { return file.content == Entry::kData ? file.rows : 0; }},
       {"files-size", "removed", [](const Entry& file) { return file.bytes; }},
       {"delete-files", "removed", [](const Entry& file) -> int64_t { return file.content == Entry::kData ? 0 : 1; }},
       {"position-deletes", "removed",
        [](const Entry& file) { return file.content == Entry::kPositionDeletes ? file.rows : 0; }},
       {"equality-deletes", "removed",
        [](const Entry& file) { return file.content == Entry::kEqualityDeletes ? file.rows : 0; }}}};
  Json summary = Json::object();
  for (const Measure& measure : kMeasures) {
    const auto count = [&](const char* word, const std::vector<Entry>& files) {
      const int64_t sum = std::ranges::fold_left(files | std::views::transform(measure.of), int64_t{0}, std::plus());
      if (sum > 0) summary[Formatted("{}-{}", word, measure.name)] = std::to_string(sum);
      return sum;
    };
    const int64_t growth = count("added", added) - count(measure.taken, gone);
    const std::string key = Formatted("total-{}", measure.name);
    const Json before = parent == nullptr ? Json("0") : Member(Member(*parent, "summary"), key);
    if (const auto total = before.is_string() ? ToInteger(before.get<std::string>()) : std::nullopt)
      summary[key] = std::to_string(*total + growth);
  }
  return summary;
}

}  // namespace

void Delta::Remove(const Entry& file, const Files& files) {
  removed.insert(file.path);
  for (const EntryPtr& deletes : files.OwnDeletesOf(file)) removed.insert(deletes->path);
}

std::vector<Json> Table::Manifests() {
  std::vector<Json> manifests;
  if (metadata_.current() != nullptr) manifests = ReadManifestList(*storage_, *metadata_.current());
  std::set<std::string> paths;
  for (const Json& manifest : manifests) paths.emplace(manifest.at("manifest_path"));
  std::erase_if(entries_, [&](const auto& cached) { return !paths.contains(cached.first); });
  return manifests;
}

const Entries& Table::LiveEntries(const Json& manifest) {
  const std::string path = manifest.at("manifest_path");
  if (entries_.contains(path)) return entries_.at(path);
  Entries live;
  ReadManifest(*storage_, metadata_, manifest, [&](Entry entry) {
    if (entry.status != Entry::kDeleted) live.push_back(std::make_shared<Entry>(std::move(entry)));
  });
  return entries_[path] = std::move(live);
}

Files Table::CurrentFiles() {
  Files files;
  for (const Json& manifest : Manifests()) {
    for (const EntryPtr& entry : LiveEntries(manifest)) files.Add(entry, metadata_);
  }
  return files;
}

/// The job's last mark is also kept here, where it outlasts its snapshot.
std::string Table::MarkProperty() const {
  return Formatted("{}.{}", kMarkKey, context_.run_id.substr(0, kJobTagLength));
}

bool Table::HasCommit(int64_t mark) {
  const auto is_it = [&](const Json& noted) {
    if (!noted.is_string()) return false;
    return mark == 0 ? noted.get<std::string>().starts_with(context_.run_id + ":")
                     : noted == Formatted("{}:{}", context_.run_id, mark);
  };
  return is_it(metadata_.Property(MarkProperty())) ||
         std::ranges::any_of(metadata_.json()["snapshots"], [&](const Json& snapshot) {
           return is_it(Member(Member(snapshot, "summary"), kMarkKey));
         });
}

void Table::RemoveFiles(const lake::Change& change, const Files& files, Delta& delta) {
  const bool is_own_only = change.removal == lake::Change::Removal::kOwn;
  if (!is_own_only && change.filter.takes_all()) {
    for (const Entries& entries : std::views::values(entries_))
      delta.removed.insert_range(entries | std::views::transform(&Entry::path));
    return;
  }
  for (const EntryPtr& file : files.data()) {
    const Spec& spec = metadata_.SpecOf(file->spec_id);
    const auto holds = [&](const lake::Comparison& test) {
      if (std::ranges::any_of(
              spec.fields, [&](const auto& field) { return field.is_identity() && field.source.id == test.field.id; }))
        return MayMatch(*file, spec, test);
      throw Error(Code::kFailed, Formatted("'{}' is from before '{}' named partitions", file->path, test.field.name),
                  "rewrite the table's older files");
    };
    if (is_own_only ? BaseName(file->path).contains(context_.run_id) : change.filter.MayMatch(holds))
      delta.Remove(*file, files);
  }
}

void Table::Commit(const lake::Change& change) {
  std::optional<Upsert> upsert;
  if (!change.key.empty()) upsert.emplace(*this, change);
  lake::RetryConflicts(context_, [&] {
    Refresh();
    if (change.mark != 0 && HasCommit(change.mark)) return true;
    CheckWritable();
    Delta delta;
    for (const lake::NewFile& file : change.files) {
      if (file.entry.contains("file")) delta.added.push_back(Entry::FromJson(file.entry, metadata_));
    }
    const bool removes = change.removal != lake::Change::Removal::kNone;
    const Files files = removes || upsert ? CurrentFiles() : Files();
    if (removes) RemoveFiles(change, files, delta);
    if (upsert) upsert->AddDeletes(files, delta);
    return TryCommit(delta, change.mark);
  });
  for (const lake::NewFile& file : change.files) {
    if (!file.entry.contains("file")) storage_->Remove(file.location);
  }
}

/// Manifests are written again if they lose files, or if many have a like number of them.
std::vector<Json> Table::NextManifests(const Json& snapshot, const Delta& delta, std::vector<Entry>& gone) {
  constexpr int64_t kMostEntries = 4096;
  constexpr int kBytesPerEntryBits = 16;  // so that ChooseSmallFiles tells the smallest apart
  using Kind = std::pair<int, int>;       // the spec and the content
  std::vector<Json> next;
  const auto write = [&](const std::vector<Entry>& entries) {
    for (const auto some : entries | std::views::chunk(kMostEntries))
      next.push_back(WriteManifest(*storage_, metadata_, snapshot, {std::from_range, some}));
  };
  const auto carry = [&](const Json& manifest, std::vector<Entry>& entries) {
    for (const EntryPtr& entry : LiveEntries(manifest)) {
      const bool is_gone = delta.removed.contains(entry->path);
      entries.emplace_back(*entry).status = is_gone ? Entry::kDeleted : Entry::kExisting;
      if (is_gone) gone.push_back(*entry);
    }
  };
  std::map<Kind, std::vector<Entry>> fresh;
  for (const Entry& entry : delta.added) fresh[{entry.spec_id, entry.content == Entry::kData ? 0 : 1}].push_back(entry);
  std::ranges::for_each(std::views::values(fresh), write);
  std::map<Kind, std::vector<Entry>> changed;
  std::map<Kind, std::vector<Json>> untouched;
  for (Json& manifest : Manifests()) {
    const Kind kind{manifest.at("partition_spec_id"), manifest["content"]};
    const auto is_removed = [&](const EntryPtr& entry) { return delta.removed.contains(entry->path); };
    if (manifest["added_files_count"].is_null() || manifest["added_rows_count"].is_null() ||  // of version 1
        (!delta.removed.empty() && std::ranges::any_of(LiveEntries(manifest), is_removed))) {
      carry(manifest, changed[kind]);
    } else if (manifest["added_files_count"] != 0 || manifest["existing_files_count"] != 0) {
      untouched[kind].push_back(std::move(manifest));
    }
  }
  std::ranges::for_each(std::views::values(changed), write);
  for (auto& manifests : std::views::values(untouched)) {
    std::vector<int64_t> sizes;
    for (const Json& manifest : manifests)
      sizes.push_back((manifest["added_files_count"].get<int64_t>() + manifest["existing_files_count"].get<int64_t>())
                      << kBytesPerEntryBits);
    for (const auto& group : lake::ChooseSmallFiles(sizes, kMostEntries << kBytesPerEntryBits)) {
      std::vector<Entry> entries;
      for (const size_t index : group) carry(std::exchange(manifests[index], {}), entries);
      write(entries);
    }
    next.append_range(manifests | std::views::filter(&Json::is_object));
  }
  return next;
}

bool Table::TryCommit(const Delta& delta, int64_t mark, bool keeps_rows) {
  const Json* parent = metadata_.current();
  const Json& json = metadata_.json();
  const auto id = static_cast<int64_t>(std::stoull(RandomId(), nullptr, 16) >> 1);
  Json snapshot{{"snapshot-id", id},
                {"sequence-number", json.at("last-sequence-number").get<int64_t>() + 1},
                {"schema-id", schema_id()}};
  if (parent != nullptr) snapshot["parent-snapshot-id"] = parent->at("snapshot-id");
  std::vector<Entry> gone;
  const std::vector<Json> manifests = NextManifests(snapshot, delta, gone);
  snapshot["manifest-list"] = WriteManifestList(*storage_, metadata_, snapshot, manifests);
  snapshot["timestamp-ms"] = std::max(NowMs(), json.at("last-updated-ms").get<int64_t>() + 1);
  Json& summary = snapshot["summary"] = Summarize(parent, delta.added, gone);
  const bool takes_rows = !gone.empty() || summary.contains("added-delete-files");
  summary["operation"] =
      keeps_rows ? "replace"
                 : (!takes_rows ? "append" : (summary.contains("added-data-files") ? "overwrite" : "delete"));
  Json branch = Member(Member(json, "refs"), "main");  // with its rules for keeping snapshots
  branch.update({{"action", "set-snapshot-ref"}, {"ref-name", "main"}, {"type", "branch"}, {"snapshot-id", id}});
  Json updates = Json::array();
  if (mark != 0) {
    summary[kMarkKey] = Formatted("{}:{}", context_.run_id, mark);
    updates.push_back({{"action", "set-properties"}, {"updates", {{MarkProperty(), summary[kMarkKey]}}}});
  }
  updates.push_back({{"action", "add-snapshot"}, {"snapshot", snapshot}});
  updates.push_back(std::move(branch));
  FailPoint("lake.before_swap");
  if (Swap(updates)) return true;
  Refresh();
  if (metadata_.FindSnapshot(id) != nullptr) return true;  // something between here and the catalog sent it twice
  for (const std::string& file : delta.scratch) storage_->Remove(file);
  for (const Json& manifest : manifests) {
    if (manifest["added_snapshot_id"] == id) storage_->Remove(manifest["manifest_path"]);
  }
  storage_->Remove(snapshot["manifest-list"]);
  return false;
}

}  // namespace culvert::iceberg
