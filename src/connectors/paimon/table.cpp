// Finding and reading a table's files.
#include "connectors/paimon/table.h"

#include <algorithm>

#include "api/table_change.h"
#include "base/formatted.h"
#include "connectors/paimon/merge.h"
#include "data/binary_text.h"

namespace culvert::paimon {
namespace {

using lake::Member;

std::string SchemaFile(const std::string& location, int64_t id) {
  return Formatted("{}/schema/schema-{}", location, id);
}

Json ParseJson(const std::string& text, const std::string& location) {
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw Error(Code::kFailed, "this is not the JSON that Paimon writes", "", {location});
  return json;
}

Json ReadJson(lake::Storage& storage, const std::string& file) { return ParseJson(storage.Read(file), file); }

Schema ReadSchema(lake::Storage& storage, const std::string& location, int64_t id) {
  return Schema(ReadJson(storage, SchemaFile(location, id)));
}

std::string OrderedKey(const Json& stored_row, const Fields& key) {
  arrow::ArrayVector columns;
  for (const auto& [index, field] : std::views::enumerate(key))
    columns.push_back(lake::Repeat(ValueIn(lake::BytesOf(stored_row), index, field), field.type, 1));
  return std::string(lake::OrderedKeys(columns).cells[0]);
}

/// Null if the fields lack it, or have it in another type.
const Field* FindSame(const Fields& fields, const Field& field) {
  const Field* found = lake::FindField(fields, field.id);
  return found != nullptr && found->native == field.native ? found : nullptr;
}

}  // namespace

std::vector<int> PlacesOf(const Fields& some, const Fields& all) {
  return {std::from_range, some | std::views::transform([&](const Field& field) {
                             return static_cast<int>(lake::FindField(all, field.id) - all.data());
                           })};
}

Table::Table(std::string location, Schema schema, lake::Storage& storage, const RunContext& context)
    : location_(std::move(location)), storage_(storage), context_(context), manifests_(storage, location_) {
  const int64_t id = schema.id();
  schemas_.emplace(id, std::move(schema));
}

std::optional<Schema> Table::ReadLatestSchema(lake::Storage& storage, const std::string& location) {
  return storage.FindLatest(location + "/schema", "schema-", {""}, "").transform([&](int64_t id) {
    return ReadSchema(storage, location, id);
  });
}

const Schema& Table::SchemaOf(int64_t id) {
  if (!schemas_.contains(id)) schemas_.emplace(id, ReadSchema(storage_, location_, id));
  return schemas_.at(id);
}

void Table::RefreshSchema() {
  if (!storage_.Exists(SchemaFile(location_, schema_id())))
    throw Error(Code::kFailed, "the table has been dropped", "start anew with --fresh");
  while (storage_.Exists(SchemaFile(location_, schema_id() + 1))) SchemaOf(schema_id() + 1);
}

void Table::Alter(Fields fields) {
  const Schema next = schema().With(std::move(fields));
  next.CheckWritable();
  if (!storage_.PutIfAbsent(SchemaFile(location_, next.id()), next.json().dump(2)))
    throw Error(Code::kContention, "another writer changed its columns at the same time");
  RefreshSchema();
}

bool Table::CanPromote(const Field& from, const Field& to) const {
  const auto is_number = [](const Field& field) {
    return arrow::is_numeric(field.type->id()) || arrow::is_decimal(field.type->id());
  };
  if (is_number(from) && is_number(to)) return Widens(from.ToColumn(), to.ToColumn());
  return (to.native == "STRING" && arrow::is_integer(from.type->id())) ||
         (!from.is_nested() && from.type->Equals(*to.type));
}

std::string Table::SnapshotFile(int64_t id) const { return Formatted("{}/snapshot/snapshot-{}", location_, id); }

Json Table::ReadSnapshot(int64_t id) {
  const auto text = storage_.ReadIfThere(SnapshotFile(id));
  return text ? ParseJson(*text, SnapshotFile(id)) : Json();
}

Json Table::Latest() {
  const auto id = storage_.FindLatest(location_ + "/snapshot", "snapshot-", {""}, "LATEST");
  return id ? ReadJson(storage_, SnapshotFile(*id)) : Json();
}

std::optional<lake::Snapshot> Table::Find(const lake::Moment& moment) {
  Json snapshot = moment.id ? ReadSnapshot(*moment.id) : Latest();
  if (moment.id && snapshot.is_null())
    throw Error(Code::kJob, Formatted("it has no snapshot {}", *moment.id), "it may have expired");
  while (moment.time_ms && !snapshot.is_null() && snapshot.at("timeMillis") > *moment.time_ms)
    snapshot = ReadSnapshot(snapshot.at("id").get<int64_t>() - 1);
  if (snapshot.is_null()) return std::nullopt;
  return lake::Snapshot{snapshot.at("id"), snapshot.at("schemaId")};
}

std::string Table::LocationOf(const Entry& file) const {
  if (!file.external_path.empty()) return file.external_path;
  return Formatted("{}/{}/{}", location_, schema().FolderOf(file.bucket.first, file.bucket.second), file.name);
}

/// With a key, a file whose values do not match may still have the last change of a row that once did.
bool Table::MayMatch(const Entry& file, const lake::Filter& filter) {
  if (filter.takes_all()) return true;
  const Schema& then = SchemaOf(file.schema_id);
  const Json details = lake::Unpack(file.packed);
  const Json& names = Member(details, "_VALUE_STATS_COLS");
  const Fields described =
      enforces_key() ? then.key : (names.is_null() ? then.fields : lake::Select(then.fields, names));
  return filter.MayMatch([&](const lake::Comparison& test) {
    if (const Field* field = FindSame(then.partition, test.field))
      return test.MayHold(lake::Range::Only(ValueIn(file.bucket.first, field - then.partition.data(), *field)));
    const Field* field = FindSame(described, test.field);
    return field == nullptr || test.MayHold(RangeIn(details.at(enforces_key() ? "_KEY_STATS" : "_VALUE_STATS"),
                                                    field - described.data(), *field));
  });
}

/// A task has the files whose ranges of keys touch.
std::vector<Json> Table::TasksOf(const Entries& files) {
  std::vector<std::tuple<std::string, std::string, const Entry*>> ranges;
  for (const Entry& file : files) {
    if (!file.name.ends_with(".parquet"))
      throw Error(Code::kJob,
                  Formatted("'{}' is not a Parquet file, and culvert reads only those in tables", LocationOf(file)));
    const Json details = enforces_key() ? lake::Unpack(file.packed) : Json();
    const auto key_at = [&](const char* end) {
      return enforces_key() ? OrderedKey(details.at(end), SchemaOf(file.schema_id).key) : "";
    };
    ranges.emplace_back(key_at("_MIN_KEY"), key_at("_MAX_KEY"), &file);
  }
  std::ranges::sort(ranges);
  std::vector<Json> tasks;
  for (std::string reach; const auto& [first, last, file] : ranges) {
    if (!enforces_key() || first > reach) tasks.emplace_back();
    reach = std::max(reach, last);
    tasks.back().push_back({{"path", LocationOf(*file)}, {"schema", file->schema_id}, {"first", EncodeBase64(first)}});
  }
  return tasks;
}

std::vector<Json> Table::PlanScan(int64_t id, const lake::Filter& filter) {
  const Json snapshot = ReadJson(storage_, SnapshotFile(id));
  IndexOf(snapshot);  // throws for deletion vectors
  std::map<Bucket, Entries> buckets;
  for (Entry& file : FilesOf(snapshot)) {
    if (!file.is_added) ThrowDamaged("a manifest removes a file that none has added");
    if (MayMatch(file, filter)) buckets[file.bucket].push_back(std::move(file));
  }
  std::vector<Json> tasks;
  for (const Entries& files : std::views::values(buckets)) tasks.append_range(TasksOf(files));
  return tasks;
}

lake::RowStream Table::ReadChanges(const Json& task, const Fields& fields, const lake::Filter& filter) {
  lake::FileReader::Request request{.fields = fields, .prefers_names = true};
  if (enforces_key()) request.fields.append_range(ChangeFields());
  request.wants = [&filter, key = schema().key](const auto& range_of) {
    return filter.MayMatch([&](const lake::Comparison& test) {
      return (!key.empty() && lake::FindField(key, test.field.id) == nullptr) || test.MayHold(range_of(test.field));
    });
  };
  std::vector<SortedFile> files;
  for (const Json& file : task) {
    request.naming = SchemaOf(file.at("schema")).Names();
    files.push_back({DecodeBase64(file.at("first").get<std::string>()).value_or(""),
                     [this, request, path = file.at("path").get<std::string>()] {
                       return [reader = std::make_shared<lake::FileReader>(storage_, path, request)] {
                         return reader->Next();
                       };
                     }});
  }
  return MergeByKey(std::move(files), PlacesOf(schema().key, fields));
}

lake::RowStream Table::Read(const Json& task, const Fields& fields, const lake::Filter& filter) {
  if (!enforces_key()) return ReadChanges(task, fields, filter);
  Fields with_key = fields;
  for (const Field& field : schema().key) {
    if (lake::FindField(fields, field.id) == nullptr) with_key.push_back(field);
  }
  return [stream = WithoutDeleted(ReadChanges(task, with_key, filter)), wanted = PlacesOf(fields, with_key)] {
    const lake::RowsPtr rows = stream();
    return rows != nullptr ? Unwrap(rows->SelectColumns(wanted)) : nullptr;
  };
}

std::map<Bucket, Json> Table::IndexOf(const Json& snapshot) {
  std::map<Bucket, Json> index;
  for (Json& file : manifests_.ReadRecords(Member(snapshot, "indexManifest"))) {
    if (file.at("_INDEX_TYPE") != "HASH")
      throw Error(Code::kJob,
                  Formatted("the table has an index of type {}, which culvert lacks", file["_INDEX_TYPE"].dump()));
    const Bucket bucket{lake::BytesOf(file.at("_PARTITION")), file.at("_BUCKET")};
    index[bucket] = std::move(file);
  }
  return index;
}

std::vector<int32_t> Table::ReadHashes(const Json& index_file) {
  const std::string bytes =
      storage_.Read(Formatted("{}/index/{}", location_, index_file.at("_FILE_NAME").get<std::string>()));
  std::vector<int32_t> hashes(bytes.size() / 4);
  bytes.copy(reinterpret_cast<char*>(hashes.data()), hashes.size() * 4);
  for (int32_t& hash : hashes) hash = std::byteswap(hash);
  return hashes;
}

}  // namespace culvert::paimon
