// The stored form of schemas. Arrow types travel as a serialised Arrow schema, which every Arrow release reads.
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "data/binary_text.h"
#include "data/schema.h"

namespace culvert {

NLOHMANN_JSON_SERIALIZE_ENUM(Meaning, {{Meaning::kPlain, "plain"},
                                       {Meaning::kJson, "json"},
                                       {Meaning::kUuid, "uuid"},
                                       {Meaning::kNumber, "number"},
                                       {Meaning::kFlag, "flag"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Key, name, kind, columns, descending)

void to_json(Json& json, const TableId& id) { json = Strings{id.database, id.schema, id.table}; }

void from_json(const Json& json, TableId& id) { id = {json.at(0), json.at(1), json.at(2)}; }

void to_json(Json& json, const TableSchema& table) {
  Json columns = Json::array();
  for (const auto& column : table.columns) {
    Json& item = columns.emplace_back(Json{{"nullable", column.nullable},
                                           {"meaning", column.meaning},
                                           {"length", column.length},
                                           {"auto_increment", column.auto_increment},
                                           {"generated", column.generated},
                                           {"comment", column.comment},
                                           {"native_system", column.native_system},
                                           {"native_type", column.native_type},
                                           {"native_collation", column.native_collation}});
    if (column.fraction_digits) item["fraction_digits"] = *column.fraction_digits;
    if (column.default_value) item["default_value"] = *column.default_value;
  }
  json = {{"id", table.id},
          {"arrow", EncodeBase64(Unwrap(arrow::ipc::SerializeSchema(*table.ToArrow()))->ToString())},
          {"columns", std::move(columns)},
          {"primary_key", table.primary_key},
          {"primary_key_name", table.primary_key_name},
          {"keys", table.keys},
          {"comment", table.comment},
          {"key_enforced", table.key_enforced},
          {"has_changes", table.has_changes}};
}

void from_json(const Json& json, TableSchema& table) {
  arrow::io::BufferReader stream(
      arrow::Buffer::FromString(DecodeBase64(json.at("arrow").get<std::string>()).value_or("")));
  arrow::ipc::DictionaryMemo dictionaries;
  const auto schema = Unwrap(arrow::ipc::ReadSchema(&stream, &dictionaries));
  table = {.id = json.at("id"),
           .primary_key = json.at("primary_key"),
           .primary_key_name = json.at("primary_key_name"),
           .keys = json.at("keys"),
           .comment = json.at("comment"),
           .key_enforced = json.at("key_enforced"),
           .has_changes = json.at("has_changes")};
  for (const auto& field : schema->fields()) {
    const Json& item = json.at("columns").at(table.columns.size());
    Column& column = table.columns.emplace_back(Column{.name = field->name(),
                                                       .type = field->type(),
                                                       .nullable = item.at("nullable"),
                                                       .meaning = item.at("meaning"),
                                                       .length = item.at("length"),
                                                       .auto_increment = item.at("auto_increment"),
                                                       .generated = item.at("generated"),
                                                       .comment = item.at("comment"),
                                                       .native_system = item.at("native_system"),
                                                       .native_type = item.at("native_type"),
                                                       .native_collation = item.at("native_collation")});
    if (item.contains("fraction_digits")) column.fraction_digits = item["fraction_digits"].get<int>();
    if (item.contains("default_value")) column.default_value = item["default_value"].get<std::string>();
  }
}

}  // namespace culvert
