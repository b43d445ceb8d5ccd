#include <algorithm>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/log_scope.h"
#include "connectors/paimon/table.h"

namespace culvert::paimon {

using lake::Member;

bool Table::HasCommit(int64_t mark) {
  for (Json snapshot = Latest(); !snapshot.is_null(); snapshot = ReadSnapshot(snapshot.at("id").get<int64_t>() - 1)) {
    if (snapshot.at("commitUser") == User() && (mark == 0 || snapshot.at("commitIdentifier") == mark)) return true;
  }
  return false;
}

void Table::Commit(const lake::Change& change) {
  Delta own;
  for (const lake::NewFile& file : change.files) {
    if (file.entry.contains("_FILE")) {
      own.entries.push_back(Entry::FromRecord(file.entry));
      continue;
    }
    auto& hashes = own.hashes[{lake::BytesOf(file.entry.at("_PARTITION")), file.entry.at("_BUCKET")}];
    for (lake::FileReader reader(storage_, file.location, {.fields = HashFields()});
         const lake::RowsPtr rows = reader.Next();)
      hashes.append_range(std::span(rows->column_data(0)->GetValues<int32_t>(1), rows->num_rows()));
  }
  const bool removes = change.removal != lake::Change::Removal::kNone;
  const auto is_removed = [&](const Entry& file) {
    return change.removal == lake::Change::Removal::kOwn ? file.name.contains(context_.run_id)
                                                         : MayMatch(file, change.filter);
  };
  lake::RetryConflicts(context_, [&] {
    RefreshSchema();
    CheckWritable();
    if (std::ranges::any_of(own.entries, [&](const Entry& file) { return file.total_buckets != schema().buckets(); }))
      throw Error(Code::kFailed, "its number of buckets has changed since these rows were written",
                  "start anew with --fresh");
    const Json latest = Latest();
    Delta delta{.kind = removes ? "OVERWRITE" : "APPEND", .hashes = own.hashes};
    for (const Entry& file : removes || context_.recovered ? FilesOf(latest) : Entries()) {
      if (!own.entries.empty() && file.name == own.entries[0].name) return true;  // by a snapshot that has expired
      if (removes && is_removed(file)) delta.Remove(file);
    }
    delta.entries.append_range(own.entries);
    return TryCommit(latest, delta, change.mark);
  });
  for (const lake::NewFile& file : change.files) {
    if (!file.entry.contains("_FILE")) storage_.Remove(file.location);
  }
}

/// Merges the small manifests at the end when they are many, and all when they mostly tell of files that are gone.
std::vector<Json> Table::BaseAfter(const Json& latest, Strings& written) {
  constexpr int64_t kSmallBytes = 256 << 10;
  std::vector<Json> manifests = manifests_.ListOf(latest);
  auto first = std::find_if(manifests.rbegin(), manifests.rend(), [](const Json& each) {
                 return each.at("_FILE_SIZE") >= kSmallBytes;
               }).base();
  if (manifests.end() - first < schema().Number("manifest.merge-min-count", 30)) return manifests;
  int64_t surplus = 0;
  for (const Json& manifest : manifests)
    surplus += 2 * manifest.at("_NUM_DELETED_FILES").get<int64_t>() - manifest.at("_NUM_ADDED_FILES").get<int64_t>();
  if (surplus > 0) first = manifests.begin();
  const Entries net = manifests_.Net({first, manifests.end()});
  manifests.erase(first, manifests.end());
  manifests.append_range(manifests_.Write(net, schema(), written));
  return manifests;
}

/// The hashes of rows that are gone stay in it, which only keeps their places.
Json Table::IndexAfter(const Json& latest, const Delta& delta, Strings& written, Strings& scratch) {
  std::map<Bucket, Json> index = IndexOf(latest);
  if (delta.hashes.empty()) return Member(latest, "indexManifest");
  for (auto [bucket, hashes] : delta.hashes) {
    if (index.contains(bucket)) hashes.append_range(ReadHashes(index[bucket]));
    std::string bytes;
    for (const int32_t hash : hashes) AppendBigEndian(static_cast<uint32_t>(hash), 4, bytes);
    const std::string name = Formatted("index-{}-0", lake::RandomUuid());
    storage_.Put(scratch.emplace_back(Formatted("{}/index/{}", location_, name)), bytes);
    index[bucket] = {{"_VERSION", 1},
                     {"_KIND", 0},
                     {"_PARTITION", lake::Binary(bucket.first)},
                     {"_BUCKET", bucket.second},
                     {"_INDEX_TYPE", "HASH"},
                     {"_FILE_NAME", name},
                     {"_FILE_SIZE", bytes.size()},
                     {"_ROW_COUNT", hashes.size()}};
  }
  return manifests_.WriteIndex({std::from_range, std::views::values(index)}, written);
}

bool Table::TryCommit(const Json& latest, const Delta& delta, int64_t mark) {
  const auto earlier = [&](const char* key) {
    return Member(latest, key).is_number() ? latest[key].get<int64_t>() : 0;
  };
  const int64_t id = earlier("id") + 1;
  int64_t growth = 0;
  for (const Entry& file : delta.entries) growth += file.is_added ? file.rows : -file.rows;
  Strings written;
  Strings scratch = delta.scratch;
  Json snapshot{
      {"version", 3},
      {"id", id},
      {"schemaId", schema_id()},
      {"baseManifestList", manifests_.WriteList(BaseAfter(latest, written), written)},
      {"deltaManifestList", manifests_.WriteList(manifests_.Write(delta.entries, schema(), written), written)},
      {"changelogManifestList", nullptr},
      {"indexManifest", IndexAfter(latest, delta, written, scratch)},
      {"commitUser", User()},
      {"commitIdentifier", mark},
      {"commitKind", delta.kind},
      {"timeMillis", std::max(NowMs(), earlier("timeMillis"))},
      {"logOffsets", Json::object()},
      {"totalRecordCount", earlier("totalRecordCount") + growth},
      {"deltaRecordCount", growth},
      {"changelogRecordCount", 0}};
  if (!Member(latest, "watermark").is_null()) snapshot["watermark"] = latest["watermark"];
  FailPoint("lake.before_swap");
  // If the latest has expired meanwhile, the next name may be free again.
  if ((latest.is_null() || storage_.Exists(SnapshotFile(id - 1))) &&
      storage_.PutIfAbsent(SnapshotFile(id), snapshot.dump(2))) {
    FailPoint("lake.before_hint");
    storage_.Replace(location_ + "/snapshot/LATEST", std::to_string(id));
    storage_.Sync();
    return true;
  }
  for (const std::string& name : written) storage_.Remove(manifests_.LocationOf(name));
  for (const std::string& file : scratch) storage_.Remove(file);
  return false;
}

}  // namespace culvert::paimon
