#include "connectors/postgres/wal/values.h"

#include <algorithm>
#include <charconv>

#include "data/calendar.h"
#include "data/parse_column.h"

namespace culvert::postgres {
namespace {

using arrow::Type;

constexpr std::string_view kHint = "the source's option text_columns reads such a column as text";

class TextParser {
 public:
  TextParser(const Column& column, Cells cells, TextStyle style, const ColumnErrors& errors)
      : column_(column), cells_(cells), style_(style), errors_{errors.errors, errors.column, kHint} {}

  ArrayPtr Parse() {
    switch (column_.type->id()) {
      case Type::BOOL:
        return PackBooleans(*BuildFixed<uint8_t>(arrow::uint8(), cells_, [](Cell cell, size_t /*row*/, uint8_t& out) {
          out = cell == "t" ? 1 : 0;
          return true;
        }));
      case Type::FLOAT:
        return Floats<float>();
      case Type::DOUBLE:
        return Floats<double>();
      case Type::DATE32:
        return Times<int32_t>();
      case Type::TIMESTAMP:
        return Times<int64_t>();
      case Type::DECIMAL128:
        return column_.native_type == "money" ? Money() : Decimals();
      case Type::BINARY:
        return ParseColumn({.type = column_.type}, cells_, {.syntax = ParseRules::Syntax::kCsv}, errors_);
      case Type::LIST:
        return Lists();
      default:
        if (column_.native_type == "boolean") return Spelled();
        return ParseColumn({.type = column_.type}, cells_, {}, errors_);
    }
  }

 private:
  bool Refuse(size_t row, std::string reason = "has no equal outside PostgreSQL") const {
    errors_.Add(row, cells_[row], std::move(reason));
    return false;
  }

  /// As a cast to text has them.
  ArrayPtr Spelled() const {
    std::vector<Cell> words;
    for (const Cell cell : cells_) words.push_back(IsNull(cell) ? cell : (cell == "t" ? "true" : "false"));
    return BuildBytes(column_.type, words, errors_);
  }

  template <typename T>
  ArrayPtr Floats() const {
    return BuildFixed<T>(column_.type, cells_, [&](Cell cell, size_t row, T& out) {
      return std::from_chars(cell.begin(), cell.end(), out).ec == std::errc() || Refuse(row, "is no number");
    });
  }

  /// `Y…Y-MM-DD[ HH:MM:SS[.F…]][+00][ BC]`
  template <typename T>
  ArrayPtr Times() const {
    return BuildFixed<T>(column_.type, cells_, [&](Cell cell, size_t row, T& out) {
      if (cell.ends_with("infinity")) {
        out = cell[0] == '-' ? -kInfinite<T> : kInfinite<T>;
        return style_.native_values || Refuse(row);
      }
      size_t at = 0;
      const auto number = [&] {
        int64_t value = 0;
        for (; at < cell.size() && IsDigit(cell[at]); ++at) value = value * 10 + (cell[at] - '0');
        ++at;
        return value;
      };
      CivilDate date{number(), static_cast<int>(number()), static_cast<int>(number())};
      if (cell.ends_with("BC")) date.year = 1 - date.year;
      if (!date.IsValid()) return Refuse(row, "is no date");
      out = static_cast<T>(date.ToDays());
      if constexpr (sizeof(T) == sizeof(int32_t)) return true;
      int64_t micros = 0;
      for (int part = 0; part < 3; ++part) micros = micros * 60 + number() * kMicrosPerSecond;
      if (const size_t start = at; at < cell.size() && cell[at - 1] == '.') {
        const int64_t fraction = number();
        micros += fraction * PowerOfTen(6 - static_cast<int>(at - 1 - start));
      }
      return (!__builtin_mul_overflow(out, kMicrosPerDay, &out) && !__builtin_add_overflow(out, micros, &out) &&
              !IsInfinite(out)) ||
             Refuse(row);
    });
  }

  /// The server prints exactly the column's scale.
  ArrayPtr Decimals() const {
    return BuildFixed<Int128>(column_.type, cells_, [&](Cell cell, size_t row, Int128& out) {
      out = kDecimalNan;
      if (cell == "NaN") return style_.native_values || Refuse(row);
      const size_t point = cell.find('.');
      const int digits = point == Cell::npos ? 0 : static_cast<int>(cell.size() - point - 1);
      if (digits != As<arrow::DecimalType>(*column_.type).scale() || cell.size() > 41)
        return Refuse(row, "does not fit " + TypeName(column_));
      out = Digits(cell);
      return true;
    });
  }

  static Int128 Digits(Cell cell) {
    Int128 value = 0;
    for (const char c : cell) {
      if (IsDigit(c)) value = value * 10 + (c - '0');
    }
    return cell.find_first_of("-(") != Cell::npos ? -value : value;
  }

  ArrayPtr Money() const {
    return BuildFixed<Int128>(column_.type, cells_, [&](Cell cell, size_t row, Int128& out) {
      out = Digits(cell) * 100;
      const int64_t unit = PowerOfTen(style_.money_scale);
      if (out % unit != 0) return Refuse(row, "has more than two digits after the point");
      out /= unit;
      return true;
    });
  }

  ArrayPtr Lists() {
    Validity validity(cells_.size());
    std::vector<int32_t> offsets{0};
    std::vector<Cell> items;
    const char separator = column_.native_type == "box[]" ? ';' : ',';
    for (size_t row = 0; row < cells_.size(); ++row) {
      const Cell cell = cells_[row];
      const bool is_flat = cell.starts_with('{') && !cell.starts_with("{{");
      if (is_flat) Split(cell.substr(1, cell.size() - 2), separator, items);
      if (!is_flat && !IsNull(cell))
        Refuse(row, "is an array of several dimensions, or one that does not count from 1");
      if (!is_flat) validity.SetNull(row);
      offsets.push_back(static_cast<int32_t>(items.size()));
    }
    RowErrors inner;
    const ArrayPtr values = ParseServerText({.type = column_.type->field(0)->type()}, items, {}, {inner, 0});
    for (const auto& error : inner)
      errors_.Add(std::ranges::upper_bound(offsets, error.row) - offsets.begin() - 1, error.value, error.reason);
    return validity.Finish(column_.type, {arrow::Buffer::FromVector(std::move(offsets))}, {values->data()});
  }

  void Split(Cell text, char separator, std::vector<Cell>& items) {
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] != '"') {
        const Cell item = text.substr(at, text.find(separator, at) - at);
        items.push_back(item == "NULL" ? Cell() : item);
        at += item.size();
        continue;
      }
      std::string& item = store_.emplace_back();
      for (++at; at + 1 < text.size() && text[at] != '"'; ++at) item += text[text[at] == '\\' ? ++at : at];
      items.emplace_back(item);
      ++at;
    }
  }

  const Column& column_;
  Cells cells_;
  TextStyle style_;
  ColumnErrors errors_;
  CellStore store_;
};

}  // namespace

ArrayPtr ParseServerText(const Column& column, Cells cells, TextStyle style, const ColumnErrors& errors) {
  return TextParser(column, cells, style, errors).Parse();
}

}  // namespace culvert::postgres
