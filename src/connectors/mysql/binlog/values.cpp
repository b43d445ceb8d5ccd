#include "connectors/mysql/binlog/values.h"

#include <mysql.h>

#include <algorithm>

#include "base/formatted.h"
#include "connectors/mysql/binlog/column_type.h"
#include "connectors/mysql/binlog/json_text.h"
#include "connectors/mysql/binlog/packed_decimal.h"
#include "connectors/mysql/dates.h"
#include "data/cast.h"
#include "data/parse_column.h"
#include "data/uuid_text.h"
#include "io/text_encoding.h"

namespace culvert::mysql {
namespace {

using arrow::Type;

constexpr int kVector = 242;

bool IsAscii(Cell text) {
  return std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; });
}

/// MySQL's latin1 is Windows-1252, with its five gaps standing for themselves.
std::string FromLatin1(Cell text) {
  constexpr std::u16string_view kFrom0x80 = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  std::string out;
  for (const unsigned char byte : text) AppendUtf8(byte >= 0x80 && byte < 0xA0 ? kFrom0x80[byte - 0x80] : byte, out);
  return out;
}

class ValueDecoder {
 public:
  ValueDecoder(const LoggedType& logged, const Column& column, Cells cells, bool zero_dates_are_null,
               const Evaluate& evaluate, const ColumnErrors& errors)
      : logged_(logged),
        column_(column),
        cells_(cells),
        zero_dates_are_null_(zero_dates_are_null),
        evaluate_(evaluate),
        errors_(errors) {}

  ArrayPtr Decode() {
    const bool is_unsigned = column_.native_type.contains("unsigned");
    switch (logged_.type) {
      case MYSQL_TYPE_TINY:
        return Copied<uint8_t>(is_unsigned ? arrow::uint8() : arrow::int8());
      case MYSQL_TYPE_SHORT:
        return Copied<uint16_t>(is_unsigned ? arrow::uint16() : arrow::int16());
      case MYSQL_TYPE_INT24:
        return Each<int32_t>(arrow::int32(), [&](Cell cell) {
          const auto value = static_cast<int32_t>(LittleEndian(cell));
          return is_unsigned ? value : value << 8 >> 8;
        });
      case MYSQL_TYPE_LONG:
        return Copied<uint32_t>(is_unsigned ? arrow::uint32() : arrow::int32());
      case MYSQL_TYPE_LONGLONG:
        return Copied<uint64_t>(is_unsigned ? arrow::uint64() : arrow::int64());
      case MYSQL_TYPE_FLOAT:
        return Copied<uint32_t>(arrow::float32());
      case MYSQL_TYPE_DOUBLE:
        return Copied<uint64_t>(arrow::float64());
      case MYSQL_TYPE_YEAR:
        return Each<int16_t>(arrow::int16(), [](Cell cell) { return cell[0] == 0 ? 0 : 1900 + LittleEndian(cell); });
      case MYSQL_TYPE_BIT:
        return Each<uint64_t>(arrow::uint64(), BigEndian);
      case MYSQL_TYPE_NEWDECIMAL:
        return Decimals();
      case MYSQL_TYPE_DATE:
      case MYSQL_TYPE_DATETIME2:
      case MYSQL_TYPE_TIMESTAMP2:
        return Dates();
      case MYSQL_TYPE_TIME2:
        return Each<int64_t>(DurationType(), [](Cell cell) { return Duration(cell); });
      case MYSQL_TYPE_ENUM:
      case MYSQL_TYPE_SET:
        return Labelled();
      case MYSQL_TYPE_JSON:
        return Rewritten(JsonText);
      default:
        return TextOrBytes();
    }
  }

 private:
  template <typename T, typename Convert>
  ArrayPtr Each(const TypePtr& type, const Convert& convert) const {
    return BuildFixed<T>(type, cells_, [&](Cell cell, size_t /*row*/, T& out) {
      out = static_cast<T>(convert(cell));
      return true;
    });
  }

  template <typename T>
  ArrayPtr Copied(const TypePtr& type) const {
    return Each<T>(type, [](Cell cell) {
      T value;
      std::memcpy(&value, cell.data(), sizeof value);
      return value;
    });
  }

  template <typename Convert>
  std::vector<Cell> Texts(const Convert& convert) {
    std::vector<Cell> texts;
    for (const Cell cell : cells_) texts.push_back(IsNull(cell) ? cell : store_.emplace_back(convert(cell)));
    return texts;
  }

  template <typename Convert>
  ArrayPtr Rewritten(const Convert& convert) {
    return BuildBytes(column_.type, Texts(convert), errors_);
  }

  ArrayPtr Decimals() {
    constexpr std::array<int64_t, 10> kPowers{1,       10,        100,        1000,        10'000,
                                              100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};
    const PackedDecimal decimal(logged_.precision, logged_.scale);
    if (column_.type->id() != Type::DECIMAL128)
      return ParseColumn({.type = column_.type}, Texts([&](Cell cell) { return decimal.ToText(cell); }), {}, errors_);
    return Each<Int128>(column_.type, [&](Cell cell) {
      __uint128_t magnitude = 0;
      const bool is_negative = decimal.ForEachGroup(
          cell, [&](uint64_t value, int digits) { magnitude = magnitude * kPowers[digits] + value; });
      return is_negative ? -magnitude : magnitude;
    });
  }

  /// A fraction has two digits for each of its bytes.
  static int64_t Micros(uint64_t fraction, size_t bytes) {
    constexpr std::array kUnits{0, 10'000, 100, 1};
    return static_cast<int64_t>(fraction) * kUnits[bytes];
  }

  static int64_t ClockMicros(uint64_t hours, uint64_t rest) {
    return static_cast<int64_t>((hours * 60 + (rest >> 6 & 63)) * 60 + (rest & 63)) * kMicrosPerSecond;
  }

  /// With its fraction, one number that is offset to sort as bytes.
  static int64_t Duration(Cell cell) {
    const size_t fraction_bits = 8 * (cell.size() - 3);
    const int64_t packed = static_cast<int64_t>(BigEndian(cell)) - (int64_t{0x800000} << fraction_bits);
    const uint64_t magnitude = std::abs(packed);
    const uint64_t whole = magnitude >> fraction_bits;
    const int64_t micros =
        ClockMicros(whole >> 12, whole) + Micros(magnitude - (whole << fraction_bits), cell.size() - 3);
    return packed < 0 ? -micros : micros;
  }

  ArrayPtr Dates() const {
    const auto date = [](Cell cell) {
      const auto packed = static_cast<int>(LittleEndian(cell));
      return WireTime{{packed >> 9, packed >> 5 & 15, packed & 31}};
    };
    const auto wall_clock = [](Cell cell) {
      const uint64_t packed = BigEndian({cell.data(), 5});
      const auto months = static_cast<int>(packed >> 22 & 0x1FFFF);
      return WireTime{{months / 13, months % 13, static_cast<int>(packed >> 17 & 31)},
                      ClockMicros(packed >> 12 & 31, packed) + Micros(BigEndian(cell.substr(5)), cell.size() - 5)};
    };
    const auto instant = [](Cell cell) {
      const int64_t micros = static_cast<int64_t>(BigEndian({cell.data(), 4})) * kMicrosPerSecond +
                             Micros(BigEndian(cell.substr(4)), cell.size() - 4);
      return micros == 0 ? WireTime{} : WireTime{CivilDate::FromDays(micros / kMicrosPerDay), micros % kMicrosPerDay};
    };
    if (logged_.type == MYSQL_TYPE_DATE)
      return BuildDates<int32_t>(column_, cells_, date, zero_dates_are_null_, errors_);
    if (logged_.type == MYSQL_TYPE_DATETIME2)
      return BuildDates<int64_t>(column_, cells_, wall_clock, zero_dates_are_null_, errors_);
    return BuildDates<int64_t>(column_, cells_, instant, zero_dates_are_null_, errors_);
  }

  ArrayPtr Labelled() {
    const Strings labels = LabelsOf(column_.native_type);
    return Rewritten([&](Cell cell) {
      const uint64_t number = LittleEndian(cell);
      const bool is_enum = logged_.type == MYSQL_TYPE_ENUM;
      if ((is_enum ? number : std::bit_width(number)) > labels.size())
        throw Error(Code::kData, Formatted("column '{}' has a value beyond its known labels", column_.name));
      if (is_enum) return number == 0 ? std::string() : labels[number - 1];
      std::string text;
      for (uint64_t bits = number; bits != 0; bits &= bits - 1)
        text.append(text.empty() ? "" : ",") += labels[std::countr_zero(bits)];
      return text;
    });
  }

  /// Has the server work out `pattern`, with each cell that `needs` it as hexadecimal digits.
  template <typename Needs>
  ArrayPtr ByServer(Cells cells, const std::string& before, const std::string& after, const Needs& needs) const {
    Strings expressions;
    for (const Cell cell : cells) {
      if (IsNull(cell) || !needs(cell)) continue;
      AppendHex(cell, expressions.emplace_back(before + "x'"));
      expressions.back() += "'" + after;
    }
    const Strings values = evaluate_(expressions);
    std::vector<Cell> texts;
    size_t next = 0;
    for (const Cell cell : cells) texts.push_back(IsNull(cell) || !needs(cell) ? cell : values.at(next++));
    return BuildBytes(column_.type, texts, errors_);
  }

  ArrayPtr TextOrBytes() {
    const std::string base = BaseOf(column_.native_type);
    const auto always = [](Cell /*cell*/) { return true; };
    const auto padded = [&](Cell cell) {  // the log leaves out trailing zeros
      return std::string(cell).append(std::max<size_t>(logged_.precision, cell.size()) - cell.size(), '\0');
    };
    if (base == "binary") return Rewritten(padded);
    if (base == "inet4" || base == "inet6") return ByServer(Texts(padded), "CAST(", " AS " + base + ")", always);
    if (base == "uuid") {
      return Rewritten([&](Cell cell) {
        std::string text;
        AppendUuid(padded(cell), text);
        return text;
      });
    }
    const std::string charset = column_.native_collation.substr(0, column_.native_collation.find('_'));
    if (column_.type->id() == Type::BINARY || charset.empty() || charset.starts_with("utf8"))
      return BuildBytes(column_.type, cells_, errors_);
    if (charset == "latin1") return Rewritten(FromLatin1);
    const bool has_ascii = !charset.starts_with("utf") && charset != "ucs2" && charset != "swe7";
    return ByServer(cells_, Formatted("CONVERT(_{} ", charset), " USING utf8mb4)",
                    [&](Cell cell) { return !has_ascii || !IsAscii(cell); });
  }

  const LoggedType& logged_;
  const Column& column_;
  Cells cells_;
  bool zero_dates_are_null_;
  const Evaluate& evaluate_;
  const ColumnErrors& errors_;
  CellStore store_;
};

}  // namespace

LoggedType::LoggedType(int logged, ByteCursor& metadata) : type(logged) {
  const auto next = [&](int most) {
    const auto byte = static_cast<int>(metadata.Number(1));
    if (byte > most) ThrowUndecodable();
    return byte;
  };
  const auto set = [&](int bytes, bool sized = false) {
    width = static_cast<uint8_t>(bytes);
    is_sized = sized;
  };
  static const std::map<int, int> widths{{MYSQL_TYPE_TINY, 1}, {MYSQL_TYPE_SHORT, 2},    {MYSQL_TYPE_INT24, 3},
                                         {MYSQL_TYPE_LONG, 4}, {MYSQL_TYPE_LONGLONG, 8}, {MYSQL_TYPE_YEAR, 1},
                                         {MYSQL_TYPE_DATE, 3}};
  if (widths.contains(type)) {
    set(widths.at(type));
  } else if (type == MYSQL_TYPE_FLOAT || type == MYSQL_TYPE_DOUBLE) {
    next(8);
    set(type == MYSQL_TYPE_FLOAT ? 4 : 8);
  } else if (type == MYSQL_TYPE_TIME2 || type == MYSQL_TYPE_TIMESTAMP2 || type == MYSQL_TYPE_DATETIME2) {
    scale = next(6);
    set((type == MYSQL_TYPE_TIME2 ? 3 : (type == MYSQL_TYPE_TIMESTAMP2 ? 4 : 5)) + (scale + 1) / 2);
  } else if (type == MYSQL_TYPE_NEWDECIMAL) {
    precision = next(65);
    scale = next(38);
    set(static_cast<int>(PackedDecimal(precision, scale).size()));
  } else if (type == MYSQL_TYPE_BIT) {
    const int odd_bits = next(7);
    set(next(odd_bits > 0 ? 7 : 8) + (odd_bits > 0 ? 1 : 0));
  } else if (type == MYSQL_TYPE_VARCHAR) {
    set(metadata.Number(2) > 255 ? 2 : 1, /*sized=*/true);
  } else if (type == MYSQL_TYPE_BLOB || type == MYSQL_TYPE_GEOMETRY || type == MYSQL_TYPE_JSON || type == kVector) {
    set(next(4), /*sized=*/true);
  } else if (type == MYSQL_TYPE_STRING) {
    const int real_type = next(255);  // two of its bits are, inverted, the size's highest
    precision = next(255) | (~real_type & 0x30) << 4;
    type = real_type | 0x30;
    if (type != MYSQL_TYPE_STRING && (precision > 8 || (type != MYSQL_TYPE_ENUM && type != MYSQL_TYPE_SET)))
      ThrowUndecodable();
    type == MYSQL_TYPE_STRING ? set(precision > 255 ? 2 : 1, /*sized=*/true) : set(precision);
  } else {
    throw Error(Code::kData, Formatted("it has a column of logged type {}, which culvert cannot decode", type));
  }
}

bool LoggedType::Fits(const Column& column) const {
  if (arrow::is_decimal(column.type->id())) {
    const auto& decimal = As<arrow::DecimalType>(*column.type);
    if (decimal.precision() != precision || decimal.scale() != scale) return false;
  }
  if (column.meaning == Meaning::kJson && type == MYSQL_TYPE_BLOB) return true;  // MariaDB's
  return type == LoggedTypeOf(BaseOf(column.native_type));
}

ArrayPtr DecodeValues(const LoggedType& logged, const Column& column, Cells cells, bool zero_dates_are_null,
                      const Evaluate& evaluate, const ColumnErrors& errors) {
  return CastColumn(ValueDecoder(logged, column, cells, zero_dates_are_null, evaluate, errors).Decode(),
                    {.type = column.type}, errors);
}

}  // namespace culvert::mysql
