#include "formats/file_columns.h"

#include <algorithm>

#include "base/formatted.h"
#include "data/calendar.h"

namespace culvert {
namespace {

using arrow::Type;

/// The digits before and after the point that an exact number type holds.
std::optional<std::pair<int, int>> DigitsOf(const arrow::DataType& type) {
  if (arrow::is_integer(type.id())) return std::pair{type.bit_width() < 64 ? 10 : 20, 0};
  if (!arrow::is_decimal(type.id())) return std::nullopt;
  const auto& decimal = As<arrow::DecimalType>(type);
  return std::pair{decimal.precision() - decimal.scale(), decimal.scale()};
}

/// Text, if there is no better.
TypePtr Widen(const TypePtr& a, const TypePtr& b) {
  if (a->Equals(*b) || b->id() == Type::NA) return a;
  if (a->id() == Type::NA) return b;
  const auto either = [&](Type::type id) { return a->id() == id || b->id() == id; };
  if (arrow::is_integer(a->id()) && arrow::is_integer(b->id()) && !either(Type::UINT64)) return arrow::int64();
  if (const auto first = DigitsOf(*a), second = DigitsOf(*b); first && second) {
    const int scale = std::max(first->second, second->second);
    const int precision = std::max(first->first, second->first) + scale;
    return precision <= 76 ? DecimalType(precision, scale) : arrow::utf8();
  }
  if (arrow::is_numeric(a->id()) && arrow::is_numeric(b->id())) return arrow::float64();
  if (a->id() == Type::TIMESTAMP && b->id() == Type::TIMESTAMP && IsInstant(*a) == IsInstant(*b))
    return FractionDigits(*a) == 9 ? a : b;
  if (a->id() == Type::LIST && b->id() == Type::LIST)
    return arrow::list(Widen(a->field(0)->type(), b->field(0)->type()));
  if (a->id() != Type::STRUCT || b->id() != Type::STRUCT) return either(Type::BINARY) ? arrow::binary() : arrow::utf8();
  arrow::FieldVector fields = a->fields();
  for (const auto& field : b->fields()) {
    const int known = As<arrow::StructType>(*a).GetFieldIndex(field->name());
    if (known < 0) {
      fields.push_back(field);
    } else {
      fields[known] = field->WithType(Widen(fields[known]->type(), field->type()));
    }
  }
  return arrow::struct_(fields);
}

}  // namespace

void UniteColumns(const TableSchema& present, TableSchema& table) {
  const bool is_first = table.columns.empty();
  const auto is_same = [](const Column& a, const Column& b) {
    return a.name == b.name && a.nullable == b.nullable && a.meaning == b.meaning && a.type->Equals(*b.type);
  };
  if (std::ranges::equal(present.columns, table.columns, is_same)) return;
  for (auto& column : table.columns) column.nullable |= !present.Find(column.name);
  for (const auto& column : present.columns) {
    if (std::ranges::count(present.columns, column.name, &Column::name) > 1)
      throw Error(Code::kJob, Formatted("this file has two columns called '{}'", column.name));
    const auto index = is_first ? std::nullopt : table.Find(column.name);
    if (!index || &present.columns[present.IndexOf(table.columns[*index].name)] != &column) {
      table.columns.emplace_back(column).nullable |= !is_first;
      continue;
    }
    Column& known = table.columns[*index];
    known.nullable |= column.nullable;
    known.type = Widen(known.type, column.type);
    if (known.meaning != column.meaning) known.meaning = Meaning::kPlain;
  }
}

void RefuseNewColumns(const Strings& names, const FileLayout& layout) {
  if (layout.is_declared) return;
  for (const auto& name : names) {
    if (layout.table.Find(name)) continue;
    throw Error(Code::kFailed, Formatted("this file has a column '{}' that the earlier ones lack", name),
                "move the file away, or declare the columns with the source's option schema");
  }
}

}  // namespace culvert
