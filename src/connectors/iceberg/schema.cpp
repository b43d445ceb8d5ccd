#include "connectors/iceberg/schema.h"

#include <algorithm>

#include "base/formatted.h"

namespace culvert::iceberg {
namespace {

using arrow::Type;

const std::vector<std::pair<std::string, TypePtr>>& PlainTypes() {
  static const std::vector<std::pair<std::string, TypePtr>> types = {
      {"boolean", arrow::boolean()}, {"int", arrow::int32()},        {"long", arrow::int64()},
      {"float", arrow::float32()},   {"double", arrow::float64()},   {"date", arrow::date32()},
      {"time", TimeType()},          {"timestamp", WallClockType()}, {"timestamptz", InstantType()},
      {"string", arrow::utf8()},     {"binary", arrow::binary()}};
  return types;
}

Field ParseType(const Json& type) {
  if (type.is_string()) return LeafCalled(type);
  if (type.at("type") == "struct") return Field::Nested(Type::STRUCT, ParseSchema(type));
  const auto part = [&](const std::string& name) {
    Field field = ParseType(type.at(name));
    field.id = type.at(name + "-id");
    field.required = type.value(name + "-required", true);
    return field;
  };
  return type["type"] == "list" ? Field::Nested(Type::LIST, {part("element")})
                                : Field::Nested(Type::MAP, {part("key"), part("value")});
}

Json TypeToJson(const Field& field) {
  if (!field.is_nested()) return field.native;
  if (field.type->id() == Type::STRUCT)
    return {{"type", "struct"}, {"fields", SchemaToJson(field.children, 0, {})["fields"]}};
  Json type{{"type", field.type->id() == Type::LIST ? "list" : "map"}};
  for (const Field& part : field.children) {
    type[part.name] = TypeToJson(part);
    type[part.name + "-id"] = part.id;
    if (part.name != "key") type[part.name + "-required"] = part.required;
  }
  return type;
}

}  // namespace

Field LeafCalled(const std::string& name) {
  Field field{.type = arrow::null(), .native = name};
  const std::vector<int> numbers = ArgumentsOf(name);
  if (const auto plain = std::ranges::find(PlainTypes(), name, [](const auto& type) { return type.first; });
      plain != PlainTypes().end()) {
    field.type = plain->second;
  } else if (name == "uuid") {
    field.type = arrow::utf8();
    field.stored = lake::StoredUuidType();
  } else if (name.starts_with("fixed[") && numbers.size() == 1 && numbers[0] > 0) {
    field.type = arrow::binary();
    field.stored = arrow::fixed_size_binary(numbers[0]);
  } else if (name.starts_with("decimal(") && numbers.size() == 2 && numbers[0] > 0 && numbers[0] <= 38) {
    field.type = DecimalType(numbers[0], numbers[1]);
  }
  return field;
}

Field DesignLeaf(const Column& column) {
  for (const auto& [name, type] : PlainTypes()) {
    if (type->Equals(*column.type)) return LeafCalled(name);
  }
  if (!arrow::is_decimal(column.type->id())) return LeafCalled("int");
  const auto& decimal = As<arrow::DecimalType>(*column.type);
  return LeafCalled(Formatted("decimal({}, {})", decimal.precision(), decimal.scale()));
}

Fields ParseSchema(const Json& schema) {
  Fields fields;
  for (const Json& json : schema.at("fields")) {
    Field& field = fields.emplace_back(ParseType(json.at("type")));
    field.id = json.at("id");
    field.name = json.at("name");
    field.required = json.at("required");
    if (json.contains("doc") && json["doc"].is_string()) field.comment = json["doc"];
  }
  return fields;
}

Json SchemaToJson(const Fields& fields, int64_t schema_id, const Json& key_ids) {
  Json schema{{"type", "struct"}, {"schema-id", schema_id}, {"fields", Json::array()}};
  if (!key_ids.empty()) schema["identifier-field-ids"] = key_ids;
  for (const Field& field : fields) {
    Json& json = schema["fields"].emplace_back(
        Json{{"id", field.id}, {"name", field.name}, {"required", field.required}, {"type", TypeToJson(field)}});
    if (!field.comment.empty()) json["doc"] = field.comment;
  }
  return schema;
}

std::string ToBound(const Value& value, const Field& field) {
  if (const auto* bytes = std::get_if<std::string>(&value)) return field.is_uuid() ? lake::UuidBytes(*bytes) : *bytes;
  return arrow::is_decimal(field.type->id()) ? lake::ToBigEndian(std::get<Int128>(value))
                                             : lake::ToLittleEndian(value, *field.type);
}

Value FromBound(std::string_view bytes, const Field& field) {
  if (field.is_uuid()) return lake::UuidText(bytes);
  if (arrow::is_binary_like(field.type->id())) return std::string(bytes);
  if (arrow::is_decimal(field.type->id())) return lake::FromBigEndian(bytes);
  return lake::FromLittleEndian(bytes, *field.type);
}

std::vector<int> ArgumentsOf(std::string_view text) {
  const size_t start = text.find_first_of("([") + 1;
  std::vector<int> numbers;
  for (const auto& piece : SplitTrimmed(text.substr(start, text.size() - start - 1), ','))
    numbers.push_back(static_cast<int>(std::min<int64_t>(ToInteger(piece).value_or(-1), INT32_MAX)));
  return numbers;
}

}  // namespace culvert::iceberg
