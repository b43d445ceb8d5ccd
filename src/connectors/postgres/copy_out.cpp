#include <algorithm>

#include "base/formatted.h"
#include "connectors/postgres/copy.h"
#include "connectors/postgres/types.h"
#include "connectors/postgres/wire_cursor.h"
#include "connectors/sql/statements.h"
#include "data/batch_size.h"
#include "data/calendar.h"
#include "data/parse_column.h"

namespace culvert::postgres {
namespace {

using arrow::Type;

constexpr size_t kBlockBytes = 256 << 10;
constexpr std::string_view kHint = "the source's option text_columns reads such a column as text";

class ColumnDecoder {
 public:
  ColumnDecoder(bool native_values, const ColumnErrors& errors) : native_values_(native_values), errors_(errors) {}

  ArrayPtr Decode(const TypePtr& type, Cells cells) const {
    const auto unchanged = [](auto /*value*/, size_t /*row*/, auto& /*out*/) { return true; };
    switch (type->id()) {
      case Type::BOOL:
        return PackBooleans(*Fixed<uint8_t>(arrow::uint8(), cells, unchanged));
      case Type::INT16:
        return Fixed<int16_t>(type, cells, unchanged);
      case Type::INT32:
      case Type::FLOAT:
        return Fixed<int32_t>(type, cells, unchanged);
      case Type::INT64:
      case Type::DOUBLE:
      case Type::TIME64:
        return Fixed<int64_t>(type, cells, unchanged);
      case Type::DATE32:
        return Times<int32_t>(type, cells, kEpochDays);
      case Type::TIMESTAMP:
        return Times<int64_t>(type, cells, kEpochDays * kMicrosPerDay);
      case Type::DECIMAL128:
        return Decimals(type, cells);
      case Type::DECIMAL256:
        return ParseColumn({.type = type}, cells, {}, errors_);
      case Type::LIST:
        return Lists(type, cells);
      default:
        return BuildBytes(type, cells, errors_);
    }
  }

 private:
  bool Refuse(size_t row, std::string_view value) const {
    errors_.Add(row, value, "has no equal outside PostgreSQL");
    return false;
  }

  template <typename T, typename Adjust>
  static ArrayPtr Fixed(const TypePtr& type, Cells cells, const Adjust& adjust) {
    return BuildFixed<T>(type, cells, [&](Cell cell, size_t row, T& out) {
      if (cell.size() != sizeof(T)) ThrowMalformed();
      out = ReadBigEndian<T>(cell.data());
      return adjust(out, row, out);
    });
  }

  template <typename T>
  ArrayPtr Times(const TypePtr& type, Cells cells, T epoch) const {
    return Fixed<T>(type, cells, [&](T value, size_t row, T& out) {
      if (value == std::numeric_limits<T>::max() || value == std::numeric_limits<T>::min()) [[unlikely]] {
        out = value > 0 ? kInfinite<T> : -kInfinite<T>;
        return native_values_ || Refuse(row, value > 0 ? "infinity" : "-infinity");
      }
      return (!__builtin_add_overflow(value, epoch, &out) && !IsInfinite(out)) ||
             Refuse(row, Formatted("{} microseconds after 2000", value));
    });
  }

  /// A numeric is digits of base 10000, the first of which has the given weight.
  ArrayPtr Decimals(const TypePtr& type, Cells cells) const {
    const int scale = As<arrow::DecimalType>(*type).scale();
    return BuildFixed<Int128>(type, cells, [&](Cell cell, size_t row, Int128& out) {
      WireCursor cursor(cell);
      const int digits = cursor.Number<int16_t>();
      const int weight = cursor.Number<int16_t>();
      const auto sign = cursor.Number<uint16_t>();
      if (cursor.Number<int16_t>() > scale && sign < kNumericNan) ThrowMalformed();
      out = sign == kNumericNan ? kDecimalNan : 0;
      if (sign >= kNumericNan)
        return (native_values_ && sign == kNumericNan) || Refuse(row, sign == kNumericNan ? "NaN" : "Infinity");
      int exponent = 4 * (weight + 1) + scale;  // decimal digits still to come
      for (int i = 0; i < digits; ++i, exponent -= 4) {
        const int digit = cursor.Number<int16_t>();  // each divisor is a constant, since dividing is slow otherwise
        if (exponent >= 4) out = out * 10'000 + digit;
        if (exponent == 3) out = out * 1000 + digit / 10;
        if (exponent == 2) out = out * 100 + digit / 100;
        if (exponent == 1) out = out * 10 + digit / 1000;
      }
      for (; digits > 0 && exponent > 0; --exponent) out *= 10;
      if (sign == kNumericNegative) out = -out;
      return true;
    });
  }

  ArrayPtr Lists(const TypePtr& type, Cells cells) const {
    Validity validity(cells.size());
    std::vector<int32_t> offsets{0};
    std::vector<Cell> items;
    for (size_t row = 0; row < cells.size(); ++row) {
      if (IsNull(cells[row]) || !SplitArray(cells[row], row, items)) validity.SetNull(row);
      offsets.push_back(static_cast<int32_t>(items.size()));
    }
    RowErrors inner;
    const ColumnErrors inner_errors{inner, 0};
    const ArrayPtr values = ColumnDecoder(/*native_values=*/false, inner_errors).Decode(type->field(0)->type(), items);
    for (const auto& error : inner)
      errors_.Add(std::ranges::upper_bound(offsets, error.row) - offsets.begin() - 1, error.value, error.reason);
    return validity.Finish(type, {arrow::Buffer::FromVector(std::move(offsets))}, {values->data()});
  }

  bool SplitArray(Cell cell, size_t row, std::vector<Cell>& items) const {
    WireCursor cursor(cell);
    const auto dimensions = cursor.Number<int32_t>();
    if (dimensions == 0) return true;
    cursor.Bytes(3 * sizeof(int32_t));  // whether it has NULLs, the items' type, and their number
    if (dimensions > 1 || cursor.Number<int32_t>() != 1) {
      std::string bytes = "\\x";
      AppendHex(cell, bytes);
      errors_.Add(row, bytes, "is an array of several dimensions, or one that does not count from 1");
      return false;
    }
    while (!cursor.done()) items.push_back(cursor.Value());
    return true;
  }

  bool native_values_;
  const ColumnErrors& errors_;
};

/// The expression whose binary form is what ColumnDecoder expects for the column.
std::string SelectExpression(const Column& column) {
  std::string name = Quote(column.name);
  const Type::type id = column.type->id();
  if (column.native_type == "box[]" && id == Type::LIST) return name + "::text[]";  // its text has `;` between items
  if (id == Type::LIST) return column.type->field(0)->type()->id() == Type::STRING ? name + "::text::text[]" : name;
  if (HasBinaryForm(column)) return name;
  if (id == Type::DECIMAL128) return name + "::numeric";
  // The cast of inet to text adds a netmask that the value does not have.
  return column.native_type == "inet" ? Formatted("textin(inet_out({}))", name) : name + "::text";
}

class CopyStream final : public sql::RowStream {
 public:
  CopyStream(Client& client, const TableSchema& table, bool native_values)
      : client_(client), schema_(table.ToArrow()), native_values_(native_values), cells_(table.columns.size()) {}

  std::optional<CheckedBatch> Next() override {
    block_.clear();
    const size_t wanted = BatchBytesFor(cells_.size(), kBlockBytes);
    while (is_open_ && block_.size() < wanted) is_open_ = client_.ReceiveCopyData(block_);
    const int64_t rows = CutRows();
    if (rows == 0) return is_open_ ? Next() : std::nullopt;
    CheckedBatch result;
    arrow::ArrayVector arrays;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      arrays.push_back(
          ColumnDecoder(native_values_, {result.errors, i, kHint}).Decode(schema_->field(i)->type(), cells_[i]));
    }
    result.batch.rows = arrow::RecordBatch::Make(schema_, rows, std::move(arrays));
    return result;
  }

 private:
  int64_t CutRows() {
    WireCursor cursor(block_);
    if (std::exchange(is_first_, false) && cursor.Bytes(kCopyHeader.size()) != kCopyHeader) ThrowMalformed();
    for (auto& column : cells_) column.clear();
    while (!cursor.done()) {
      const auto fields = cursor.Number<int16_t>();
      if (fields == -1) break;
      if (fields != std::ssize(cells_)) ThrowMalformed();
      for (auto& column : cells_) column.push_back(cursor.Value());
    }
    return std::ssize(cells_[0]);
  }

  Client& client_;
  std::shared_ptr<arrow::Schema> schema_;
  bool native_values_;
  bool is_open_ = true;
  bool is_first_ = true;
  std::string block_;
  std::vector<std::vector<Cell>> cells_;
};

}  // namespace

std::unique_ptr<sql::RowStream> CopyOut(Client& client, const TableSchema& table, const sql::Selection& selection,
                                        bool native_values) {
  client.StartCopy(Formatted("COPY ({}) TO STDOUT (FORMAT binary)",
                             sql::SelectStatement(Join(table.columns, ", ", SelectExpression), selection)));
  return std::make_unique<CopyStream>(client, table, native_values);
}

}  // namespace culvert::postgres
