#include "formats/leaves.h"

#include <algorithm>

#include "data/format_column.h"

namespace culvert {
namespace {

using arrow::Type;

bool HasLeaf(const arrow::DataType& type, Type::type id) {
  return type.id() == id ||
         std::ranges::any_of(type.fields(), [&](const auto& field) { return HasLeaf(*field->type(), id); });
}

bool AnyLeaf(const arrow::Array& array, int64_t row, Type::type id,
             const std::function<bool(const arrow::Array&, int64_t)>& test) {
  if (array.IsNull(row)) return false;
  if (array.type_id() == id) return test(array, row);
  if (array.type_id() == Type::STRUCT) {
    return std::ranges::any_of(As<arrow::StructArray>(array).fields(),
                               [&](const ArrayPtr& field) { return AnyLeaf(*field, row, id, test); });
  }
  if (!arrow::is_nested(array.type_id())) return false;
  const auto& lists = As<arrow::ListArray>(array);
  for (int64_t item = lists.value_offset(row); item < lists.value_offset(row + 1); ++item) {
    if (AnyLeaf(*lists.values(), item, id, test)) return true;
  }
  return false;
}

}  // namespace

TypePtr ReplaceLeaves(const TypePtr& type, const std::function<TypePtr(const TypePtr&, bool)>& replace) {
  if (type->id() == Type::LIST) return arrow::list(ReplaceLeaves(type->field(0)->type(), replace));
  if (type->id() == Type::MAP) {
    const auto& map = As<arrow::MapType>(*type);
    return arrow::map(replace(map.key_type(), /*is_key=*/true), ReplaceLeaves(map.item_type(), replace));
  }
  if (type->id() != Type::STRUCT) return replace(type, /*is_key=*/false);
  arrow::FieldVector fields;
  for (const auto& field : type->fields())
    fields.push_back(arrow::field(field->name(), ReplaceLeaves(field->type(), replace)));
  return arrow::struct_(fields);
}

void CheckLeaves(const arrow::Array& array, Type::type id,
                 const std::function<bool(const arrow::Array&, int64_t)>& is_unfit, const std::string& reason,
                 const ColumnErrors& errors) {
  if (!HasLeaf(*array.type(), id)) return;
  for (int64_t row = 0; row < array.length(); ++row) {
    if (AnyLeaf(array, row, id, is_unfit)) errors.Add(row, FormatText(*array.Slice(row, 1)).cells[0], reason);
  }
}

}  // namespace culvert
