#include "connectors/clickhouse/literals.h"

#include "base/formatted.h"
#include "connectors/clickhouse/syntax.h"
#include "data/format_bytes.h"

namespace culvert::clickhouse {
namespace {

using Kind = Type::Kind;

std::string Cast(std::string_view text, const std::string& type) {
  return Formatted("CAST({} AS {})", QuoteText(text), type);
}

std::string Scalar(const Type& type, const arrow::DataType& from, std::string_view text) {
  if (type.kind == Kind::kInteger && arrow::is_integer(from.id())) return std::string(text);
  if (type.kind == Kind::kString || type.kind == Kind::kEnum) return QuoteText(text);
  if (from.id() != arrow::Type::TIMESTAMP) return Cast(text, type.name);
  const std::string clock = ReplaceAll(text.substr(0, text.find_first_of("Z+")), "T", " ");
  if (!IsInstant(from)) return Cast(clock, type.name);
  return Cast(clock, type.width == 4 ? "DateTime('UTC')" : Formatted("DateTime64({}, 'UTC')", type.scale));
}

std::string Nested(const Type& type, const arrow::Array& values, int64_t row) {
  if (type.kind != Kind::kTuple) {
    const std::string items = Join(Literals(type.items[0], *As<arrow::ListArray>(values).value_slice(row)), ", ");
    return type.kind == Kind::kMap ? Formatted("CAST([{}] AS {})", items, type.name) : Formatted("[{}]", items);
  }
  Strings items;
  for (int i = 0; i < values.num_fields(); ++i)
    items.append_range(Literals(type.items[i], *As<arrow::StructArray>(values).field(i)->Slice(row, 1)));
  return Formatted("tuple({})", Join(items, ", "));
}

}  // namespace

Strings Literals(const Type& type, const arrow::Array& values) {
  const bool is_nested = arrow::is_nested(values.type_id());
  const TextColumn texts = FormatBytes(values);
  Strings literals(values.length(), "NULL");
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    literals[row] =
        is_nested ? Nested(type.Bare(), values, row) : Scalar(type.Bare(), *values.type(), texts.cells[row]);
  }
  return literals;
}

}  // namespace culvert::clickhouse
