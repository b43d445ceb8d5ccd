#include "connectors/iceberg/metadata.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/log_scope.h"
#include "io/compression.h"

namespace culvert::iceberg {
namespace {

using lake::Member;

constexpr int kFirstPartitionId = 1000;

const Field* FindWithin(const Fields& fields, int id) {
  for (const Field& field : fields) {
    if (const Field* found = field.id == id ? &field : FindWithin(field.children, id)) return found;
  }
  return nullptr;
}

const Json& ItemWith(const Json& list, const char* key, int64_t id) {
  const auto found = std::ranges::find_if(list, [&](const Json& item) { return item.value(key, int64_t{0}) == id; });
  if (found == list.end()) throw Error(Code::kFailed, Formatted("the table's metadata has no {} {}", key, id));
  return *found;
}

void RemoveSnapshots(const std::set<int64_t>& ids, Json& json) {
  const auto is_removed = [&](const Json& item) { return ids.contains(item.at("snapshot-id")); };
  for (const char* list : {"snapshots", "statistics", "partition-statistics"}) {
    if (json.contains(list)) std::erase_if(json[list].get_ref<Json::array_t&>(), is_removed);
  }
  auto& log = json["snapshot-log"].get_ref<Json::array_t&>();  // it may have no gaps
  log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_removed).base());
}

void Apply(const Json& update, Json& json) {
  const std::string action = update.at("action");
  if (action == "add-snapshot") {
    json["snapshots"].push_back(update.at("snapshot"));
    json["last-sequence-number"] = update["snapshot"].at("sequence-number");
    json["last-updated-ms"] = update["snapshot"].at("timestamp-ms");
  } else if (action == "set-snapshot-ref") {
    json["current-snapshot-id"] = update.at("snapshot-id");
    json["refs"]["main"].update({{"type", "branch"}, {"snapshot-id", update["snapshot-id"]}});
    json["snapshot-log"].push_back({{"snapshot-id", update["snapshot-id"]}, {"timestamp-ms", json["last-updated-ms"]}});
  } else if (action == "set-properties") {
    json["properties"].update(update.at("updates"));
  } else if (action == "add-schema") {
    json["schemas"].push_back(update.at("schema"));
    json["last-column-id"] = update.at("last-column-id");
  } else if (action == "set-current-schema") {
    json["current-schema-id"] = (update.at("schema-id") == -1 ? json["schemas"].back() : update).at("schema-id");
  } else {
    RemoveSnapshots(update.at("snapshot-ids"), json);
  }
}

}  // namespace

Metadata::Metadata(Json json, std::string file) : json_(std::move(json)), file_(std::move(file)) {
  if (!json_.contains("schemas")) {  // of version 1, like the next
    json_["schemas"] = Json::array({json_.at("schema")});
    json_["current-schema-id"] = json_["schema"].value("schema-id", 0);
  }
  if (!json_.contains("partition-specs")) {
    json_["partition-specs"] = Json::array({{{"spec-id", 0}, {"fields", json_.at("partition-spec")}}});
    json_["default-spec-id"] = 0;
  }
  for (const char* list : {"snapshots", "snapshot-log", "metadata-log"}) {
    if (!json_[list].is_array()) json_[list] = Json::array();
  }
  for (const Json& snapshot : json_["snapshots"]) snapshots_.emplace(snapshot.at("snapshot-id"), snapshots_.size());
}

Metadata Metadata::Read(lake::Storage& storage, const std::string& file) {
  const InputFilePtr bytes = storage.Open(file);
  StringSink text;
  CopyBytes(*Decompress(StreamOf(bytes), DetectCodec(bytes->Read(0, 16), ""), kDefaultMaxExpansion), text);
  try {
    return Metadata(Json::parse(text.bytes()), file);
  } catch (const Json::exception& error) {
    throw Error(Code::kFailed, Formatted("this is not a table's metadata: {}", error.what()), "", {file});
  }
}

Metadata Metadata::Design(const lake::Blueprint& blueprint, const std::string& location) {
  Fields fields = blueprint.fields;
  int last_id = 0;
  for (Field& field : fields) field.Number(last_id);
  Json key;
  const Fields key_fields = lake::Select(fields, blueprint.key);
  if (std::ranges::none_of(key_fields,
                           [](const Field& part) { return part.is_nested() || arrow::is_floating(part.type->id()); })) {
    for (const Field& part : key_fields) key.push_back(part.id);
  }
  Json spec = Json::array();
  for (const auto& term : blueprint.partition_by)
    spec.push_back(PartitionField::Design(term, fields, kFirstPartitionId + static_cast<int>(spec.size())));
  lake::Properties properties = blueprint.properties;
  properties.insert(
      {{"write.parquet.compression-codec", "snappy"}, {"write.metadata.delete-after-commit.enabled", "true"}});
  if (!blueprint.comment.empty()) properties.emplace("comment", blueprint.comment);
  const std::string version = lake::ValueOf(properties, "format-version", "2");
  properties.erase("format-version");
  return Metadata({{"format-version", ToInteger(version).value_or(0)},
                   {"table-uuid", lake::RandomUuid()},
                   {"location", location},
                   {"last-sequence-number", 0},
                   {"last-updated-ms", NowMs()},
                   {"last-column-id", last_id},
                   {"current-schema-id", 0},
                   {"schemas", Json::array({SchemaToJson(fields, 0, key)})},
                   {"default-spec-id", 0},
                   {"partition-specs", Json::array({{{"spec-id", 0}, {"fields", spec}}})},
                   {"last-partition-id", kFirstPartitionId - 1 + spec.size()},
                   {"default-sort-order-id", 0},
                   {"sort-orders", Json::array({{{"order-id", 0}, {"fields", Json::array()}}})},
                   {"properties", properties},
                   {"current-snapshot-id", -1},
                   {"refs", Json::object()}});
}

std::string Metadata::location() const {
  std::string location = json_.at("location");
  while (location.ends_with('/')) location.pop_back();
  return location;
}

std::string Metadata::Property(const std::string& key, std::string_view fallback) const {
  const Json& value = Member(Member(json_, "properties"), key);
  return value.is_string() ? value.get<std::string>() : std::string(fallback);
}

int64_t Metadata::Number(const std::string& key, int64_t fallback) const {
  return ToInteger(Property(key)).value_or(fallback);
}

const Json& Metadata::Schema(int64_t id) const { return ItemWith(json_["schemas"], "schema-id", id); }

std::optional<Field> Metadata::AnyField(int id) const {
  const Json& schemas = json_["schemas"];
  for (size_t older = 0; older <= schemas.size(); ++older) {
    const Fields fields = ParseSchema(older == 0 ? Schema(schema_id()) : schemas[schemas.size() - older]);
    if (const Field* found = FindWithin(fields, id)) return *found;
  }
  return std::nullopt;
}

const Spec& Metadata::SpecOf(int id) const {
  if (specs_.contains(id)) return specs_.at(id);
  Spec spec{.id = id, .json = ItemWith(json_["partition-specs"], "spec-id", id).at("fields")};
  for (Json& field : spec.json) {
    field.emplace("field-id", kFirstPartitionId + spec.fields.size());
    spec.fields.emplace_back(field, AnyField(field.at("source-id")).value_or(LeafCalled("string")));
  }
  return specs_.emplace(id, std::move(spec)).first->second;
}

const Json* Metadata::FindSnapshot(const Json& id) const {
  const auto found = id.is_number() ? snapshots_.find(id) : snapshots_.end();
  return found == snapshots_.end() ? nullptr : &json_["snapshots"][found->second];
}

Json Metadata::After(const Json& updates) const {
  Json next = json_;
  const int64_t updated = json_.at("last-updated-ms");
  auto& log = next["metadata-log"].get_ref<Json::array_t&>();
  log.push_back({{"metadata-file", file_}, {"timestamp-ms", updated}});
  const int64_t kept = std::clamp<int64_t>(Number("write.metadata.previous-versions-max", 100), 1, std::ssize(log));
  log.erase(log.begin(), log.end() - kept);
  next["last-updated-ms"] = std::max(updated, NowMs());
  for (const Json& update : updates) Apply(update, next);
  return next;
}

void Metadata::RemoveEarlier(const Metadata& next, lake::Storage& storage) const {
  if (!EqualsIgnoreCase(Property("write.metadata.delete-after-commit.enabled"), "true")) return;
  for (const Json& version : json_["metadata-log"]) {
    if (version == next.json_["metadata-log"].front()) return;
    storage.Remove(version.at("metadata-file"));
  }
}

}  // namespace culvert::iceberg
