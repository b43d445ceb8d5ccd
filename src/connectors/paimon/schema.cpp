#include "connectors/paimon/schema.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/log_scope.h"

namespace culvert::paimon {
namespace {

using arrow::Type;
using lake::Member;

constexpr std::string_view kNotNull = " NOT NULL";
constexpr const char* kWithZone = " WITH LOCAL TIME ZONE";

const std::vector<std::pair<std::string, TypePtr>>& PlainTypes() {
  static const std::vector<std::pair<std::string, TypePtr>> types = {
      {"BOOLEAN", arrow::boolean()},  {"TINYINT", arrow::int8()}, {"SMALLINT", arrow::int16()},
      {"INT", arrow::int32()},        {"BIGINT", arrow::int64()}, {"FLOAT", arrow::float32()},
      {"DOUBLE", arrow::float64()},   {"DATE", arrow::date32()},  {"STRING", arrow::utf8()},
      {"BYTES", arrow::binary()},     {"VARCHAR", arrow::utf8()}, {"CHAR", arrow::utf8()},
      {"VARBINARY", arrow::binary()}, {"BINARY", arrow::binary()}};
  return types;
}

Field LeafCalled(const std::string& text) {
  Field field{.type = arrow::null(), .native = text};
  const size_t bracket = text.find('(');
  const std::string name = text.substr(0, text.find_first_of("( "));
  const Strings arguments =
      SplitTrimmed(bracket == std::string::npos ? "" : text.substr(bracket + 1, text.find(')') - bracket - 1), ',');
  const auto argument = [&](size_t index, int fallback) {
    return index < arguments.size() ? static_cast<int>(ToInteger(arguments[index]).value_or(fallback)) : fallback;
  };
  for (const auto& [plain, type] : PlainTypes()) {
    if (plain == name) field.type = type;
  }
  if (arrow::is_binary_like(field.type->id()) && argument(0, INT32_MAX) != INT32_MAX) field.length = argument(0, 0);
  if (name == "DECIMAL" && argument(0, 10) > 0 && argument(0, 10) <= 38)
    field.type = DecimalType(argument(0, 10), argument(1, 0));
  if (name == "TIME") {
    field.type = TimeType();
    field.stored = arrow::time32(arrow::TimeUnit::MILLI);
    field.fraction_digits = std::min(argument(0, 0), 3);
  }
  if (name == "TIMESTAMP" || name == "TIMESTAMP_LTZ") {
    const bool is_instant = name == "TIMESTAMP_LTZ" || text.contains(kWithZone);
    field.type = is_instant ? InstantType() : WallClockType();
    if (argument(0, 6) <= 3) field.stored = arrow::timestamp(arrow::TimeUnit::MILLI, is_instant ? "UTC" : "");
    if (argument(0, 6) < 6) field.fraction_digits = argument(0, 6);
  }
  return field;
}

Fields ParseFields(const Json& list);

Field ParseType(const Json& type) {
  std::string text = type.is_object() ? type.at("type") : type;
  const bool is_required = text.ends_with(kNotNull);
  if (is_required) text.resize(text.size() - kNotNull.size());
  Field field = LeafCalled(text);
  if (type.is_object() && text == "ARRAY") field = Field::Nested(Type::LIST, {ParseType(type.at("element"))});
  if (type.is_object() && text == "MAP")
    field = Field::Nested(Type::MAP, {ParseType(type.at("key")), ParseType(type.at("value"))});
  if (type.is_object() && text == "ROW") field = Field::Nested(Type::STRUCT, ParseFields(type.at("fields")));
  field.required = is_required;
  return field;
}

/// The parts of lists and maps have no ids in the schema. Those in files follow from their column's.
void DeriveIds(Field& field, int column_id, int depth) {
  constexpr int64_t kBase = INT32_MAX / 4;
  if (field.type->id() == Type::STRUCT) return;
  for (Field& part : field.children) {
    part.id = static_cast<int>(kBase + (part.name == "key" ? -1 : 1) * ((int64_t{column_id} << 10) + depth));
    DeriveIds(part, column_id, depth + 1);
  }
}

Fields ParseFields(const Json& list) {
  Fields fields;
  for (const Json& json : list) {
    Field& field = fields.emplace_back(ParseType(json.at("type")));
    field.id = json.at("id");
    field.name = json.at("name");
    if (Member(json, "description").is_string()) field.comment = json["description"];
    if (Member(json, "defaultValue").is_string()) field.extras["defaultValue"] = json["defaultValue"];
    DeriveIds(field, field.id, 1);
  }
  return fields;
}

/// Numbers the new fields after `last_id`.
Json FieldsToJson(const Fields& fields, int& last_id, bool are_new);

Json TypeToJson(const Field& field, int& last_id, bool is_new) {
  const std::string_view suffix = field.required ? kNotNull : "";
  const Type::type kind = field.type->id();
  if (!field.is_nested()) return Formatted("{}{}", field.native, suffix);
  Json type{{"type", Formatted("{}{}", kind == Type::LIST ? "ARRAY" : (kind == Type::MAP ? "MAP" : "ROW"), suffix)}};
  if (kind == Type::STRUCT) {
    type["fields"] = FieldsToJson(field.children, last_id, is_new);
  } else {
    for (const Field& part : field.children) type[part.name] = TypeToJson(part, last_id, is_new);
  }
  return type;
}

Json FieldsToJson(const Fields& fields, int& last_id, bool are_new) {
  Json list = Json::array();
  for (const Field& field : fields) {
    const bool is_new = are_new || field.id < 0;
    Json& json = list.emplace_back(field.extras);
    json.update({{"id", is_new ? ++last_id : field.id}, {"name", field.name}});
    json["type"] = TypeToJson(field, last_id, is_new);
    if (!field.comment.empty()) json["description"] = field.comment;
  }
  return list;
}

void AddNames(const Fields& fields, lake::Naming& naming) {
  for (const Field& field : fields) {
    naming[field.id] = {field.name};
    AddNames(field.children, naming);
  }
}

bool HasNanoseconds(const Field& field) {
  const std::string& name = field.native;
  return (field.type->id() == Type::TIMESTAMP &&
          (name.contains("(7)") || name.contains("(8)") || name.contains("(9)"))) ||
         std::ranges::any_of(field.children, HasNanoseconds);
}

[[noreturn]] void Refuse(const std::string& feature, std::string_view verb) {
  throw Error(Code::kJob, Formatted("it uses {}, which culvert cannot {}", feature, verb));
}

/// Each of the options must be unset, or have the value after its equals sign.
void RequireDefaults(const Schema& schema, std::string_view options, std::string_view verb) {
  for (const std::string& option : SplitTrimmed(options, ',')) {
    const Strings parts = SplitTrimmed(option, '=');
    const std::string value = schema.Option(parts[0]);
    if (!value.empty() && !(parts.size() > 1 && EqualsIgnoreCase(value, parts[1])))
      Refuse(Formatted("{} = {}", parts[0], Excerpt(value)), verb);
  }
}

}  // namespace

Field DesignLeaf(const Column& column) {
  for (const auto& [name, type] : PlainTypes()) {
    if (type->Equals(*column.type)) return LeafCalled(name);
  }
  if (column.type->id() == Type::TIMESTAMP)
    return LeafCalled(Formatted("TIMESTAMP(6){}", IsInstant(*column.type) ? kWithZone : ""));
  if (column.type->id() == Type::TIME64) return LeafCalled("STRING");  // Paimon's own type has only milliseconds
  const auto& decimal = As<arrow::DecimalType>(*column.type);
  return LeafCalled(Formatted("DECIMAL({}, {})", decimal.precision(), decimal.scale()));
}

Schema::Schema(Json json)
    : fields(ParseFields(json.at("fields"))), primary_key(json.at("primaryKeys")), json_(std::move(json)) {
  const int version = json_.value("version", 1);
  if (version < 2) json_["options"].emplace("bucket", "1");
  if (version < 3) json_["options"].emplace("file.format", "orc");
  partition = lake::Select(fields, json_.at("partitionKeys"));
  key = lake::Select(fields, primary_key);
  std::erase_if(key, [&](const Field& field) { return lake::FindField(partition, field.id) != nullptr; });
  bucket_key = Option("bucket-key").empty() ? key : lake::Select(fields, SplitTrimmed(Option("bucket-key"), ','));
}

Schema Schema::Design(const lake::Blueprint& blueprint) {
  int last_id = -1;
  lake::Properties options = blueprint.properties;
  options.emplace("file.format", "parquet");
  if (!blueprint.key.empty()) options.emplace("bucket", "1");
  Strings partition_names;
  for (const Field& field : lake::Select(blueprint.fields, blueprint.partition_by))
    partition_names.push_back(field.name);
  Json json{{"version", 3},
            {"id", 0},
            {"fields", FieldsToJson(blueprint.fields, last_id, /*are_new=*/true)},
            {"partitionKeys", partition_names},
            {"primaryKeys", blueprint.key},
            {"options", options},
            {"timeMillis", NowMs()}};
  json["highestFieldId"] = last_id;
  if (!blueprint.comment.empty()) json["comment"] = blueprint.comment;
  return Schema(std::move(json));
}

Schema Schema::With(Fields changed) const {
  Json next = json_;
  const auto names_now = [&](const Fields& fixed, bool may_be_renamed) {
    Strings names;
    for (const Field& old : fixed) {
      const Field* now = lake::FindField(changed, old.id);
      if (now == nullptr || now->native != old.native || (!may_be_renamed && now->name != old.name))
        throw Error(Code::kFailed, Formatted("column '{}' places its rows, so it cannot change in this way", old.name));
      names.push_back(now->name);
    }
    return names;
  };
  names_now(partition, /*may_be_renamed=*/false);
  next["primaryKeys"] = names_now(lake::Select(fields, primary_key), /*may_be_renamed=*/true);
  if (!Option("bucket-key").empty())
    next["options"]["bucket-key"] = Join(names_now(bucket_key, /*may_be_renamed=*/true), ",");
  int last_id = json_.at("highestFieldId");
  next["fields"] = FieldsToJson(changed, last_id, /*are_new=*/false);
  next.update({{"id", id() + 1}, {"highestFieldId", last_id}, {"timeMillis", NowMs()}});
  return Schema(std::move(next));
}

std::string Schema::Option(const std::string& name, std::string_view fallback) const {
  const Json& value = Member(json_.at("options"), name);
  return value.is_string() ? value.get<std::string>() : std::string(fallback);
}

int64_t Schema::target_file_bytes() const {
  const std::string text = Lower(Option("target-file-size", key.empty() ? "256mb" : "128mb"));
  const size_t unit = text.find_first_of("kmg");
  const int64_t count = ToInteger(text.substr(0, text.find_first_not_of("0123456789"))).value_or(1);
  return std::max<int64_t>(count, 1) << (unit == std::string::npos
                                             ? 0
                                             : 10 * (1 + std::string_view("kmg").find(text[unit])));
}

void Schema::CheckReadable() const {
  RequireDefaults(
      *this,
      "type=table, file.format=parquet, manifest.format=avro, merge-engine=deduplicate, sequence.field, "
      "deletion-vectors.enabled=false, data-evolution.enabled=false, ignore-delete=false, branch=main, "
      "deduplicate.ignore-delete=false, scan.fallback-branch, scan.primary-branch, chain-table.enabled=false, "
      "pk-clustering-override=false, sequence.snapshot-ordering=false, data-file.path-directory, "
      "query-auth.enabled=false",
      "read");
  if (buckets() < -1 || buckets() == 0) Refuse("bucket = " + Option("bucket"), "read");
  if (!primary_key.empty() && key.empty()) Refuse("a key of only partition columns", "read");
  for (const Field& field : key) {
    if (field.is_nested() || !field.LackingType().empty())
      Refuse(Formatted("a key of the type of '{}'", field.name), "read");
  }
  for (const Field& field : partition) {
    const Type::type type = field.type->id();
    const bool is_plain = arrow::is_integer(type) || type == Type::STRING || type == Type::BOOL || type == Type::DATE32;
    if (!is_plain &&
        (type != Type::TIMESTAMP || HasNanoseconds(field) || Lower(Option("partition.legacy-name")) == "false"))
      Refuse(Formatted("partitions by a column of type {}", TypeName(*field.type)), "read");
  }
}

void Schema::CheckWritable() const {
  CheckReadable();
  RequireDefaults(
      *this,
      "changelog-producer=none, rowkind.field, upsert-key, bucket-function.type=default, force-lookup=false, "
      "row-tracking.enabled=false, data-file.external-paths, index-file-in-data-file-dir=false, commit.callbacks, "
      "metadata.iceberg.storage=disabled, metastore.partitioned-table=false, key-value.sequence_number.enabled=true, "
      "write.sequence-number-init-mode=scan, pk-bitmap.index.columns, pk-btree.index.columns, "
      "pk-full-text.index.columns, pk-vector.index.columns",
      "write");
  if (!primary_key.empty() && key.size() + partition.size() != primary_key.size()) {
    throw Error(Code::kJob, "it has a partition column outside its key, so rows would move between partitions",
                "add that column to primary_keys");
  }
  if (buckets() > 0 && bucket_key.empty())
    throw Error(Code::kJob, "it has buckets, but neither a key nor a bucket-key");
  for (const Field& field : bucket_key) {
    if (field.is_nested() || (!key.empty() && lake::FindField(key, field.id) == nullptr) ||
        (buckets() < 0 && !Option("bucket-key").empty()))
      Refuse(Formatted("bucket-key = {}", Option("bucket-key")), "write");
  }
  for (const Field& field : fields) {
    if (HasNanoseconds(field)) Refuse(Formatted("timestamps of more than 6 digits in '{}'", field.name), "write");
    if (field.name.starts_with("_KEY_") || std::ranges::contains(ChangeFields(), field.name, &Field::name))
      throw Error(Code::kJob, Formatted("the name '{}' is Paimon's own", field.name), "rename the column with --map");
  }
}

lake::Naming Schema::Names() const {
  lake::Naming naming;
  AddNames(fields, naming);
  AddNames(ChangeFields(), naming);
  return naming;
}

const Fields& ChangeFields() {
  static const Fields fields{
      {.id = INT32_MAX - 1, .name = "_SEQUENCE_NUMBER", .required = true, .type = arrow::int64()},
      {.id = INT32_MAX - 2, .name = "_VALUE_KIND", .required = true, .type = arrow::int8()}};
  return fields;
}

}  // namespace culvert::paimon
