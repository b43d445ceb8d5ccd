#include "connectors/mongodb/decode.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/config_node.h"
#include "base/formatted.h"
#include "connectors/mongodb/client.h"
#include "data/binary_text.h"
#include "data/calendar.h"
#include "data/format_column.h"
#include "data/java_time.h"
#include "data/parse_column.h"
#include "data/uuid_text.h"

namespace culvert::mongodb {
namespace {

using arrow::Type;

constexpr size_t kMostFields = 1600;
constexpr int64_t kMillisPerDay = kMicrosPerDay / 1000;
constexpr const char* kHint = "declare the columns with the option schema; a string takes any value";

constexpr uint32_t Bit(bson_type_t type) { return 1U << std::min<unsigned>(type, 28); }

constexpr uint32_t kUuid = 1U << 29;
constexpr uint32_t kOddBinary = 1U << 30;
constexpr uint32_t kIntegers = Bit(BSON_TYPE_INT32) | Bit(BSON_TYPE_INT64);
constexpr uint32_t kNumbers = kIntegers | Bit(BSON_TYPE_DOUBLE) | Bit(BSON_TYPE_DECIMAL128);

uint32_t BitOf(Value value) {
  if (value.is_null()) return 0;
  if (value.type != BSON_TYPE_BINARY || value.bytes[4] == BSON_SUBTYPE_BINARY) return Bit(value.type);
  return value.bytes[4] == BSON_SUBTYPE_UUID && value.bytes.size() == 21 ? kUuid : kOddBinary;
}

Column ColumnFor(const std::string& name, uint32_t types) {
  const auto only = [&](uint32_t allowed) { return (types & ~allowed) == 0; };
  Column column{.name = name, .type = arrow::utf8()};
  if (only(Bit(BSON_TYPE_UTF8))) return column;
  if (only(kIntegers)) return {name, arrow::int64()};
  if (only(Bit(BSON_TYPE_INT32) | Bit(BSON_TYPE_DOUBLE))) return {name, arrow::float64()};
  if (only(Bit(BSON_TYPE_BOOL))) return {name, arrow::boolean()};
  if (only(Bit(BSON_TYPE_DATE_TIME))) return {.name = name, .type = InstantType(), .fraction_digits = 3};
  if (only(Bit(BSON_TYPE_BINARY))) return {name, arrow::binary()};
  if (only(Bit(BSON_TYPE_OID)))
    return {.name = name, .type = arrow::utf8(), .length = 24, .native_system = kSystem, .native_type = kObjectIdType};
  column.meaning = only(kNumbers) ? Meaning::kNumber : (only(kUuid) ? Meaning::kUuid : Meaning::kJson);
  return column;
}

template <typename T>
void AppendNumber(T number, std::string& out) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

/// As libbson writes it in relaxed Extended JSON.
void AppendExtended(Value value, std::string& out) {
  const Document holder = Document().Add("", value);
  bson_t lent;
  bson_init_static(&lent, reinterpret_cast<const uint8_t*>(holder.bytes().data()), holder.bytes().size());
  const std::unique_ptr<char, decltype(&bson_free)> json(bson_as_relaxed_extended_json(&lent, nullptr), bson_free);
  const std::string_view whole = json != nullptr ? json.get() : ": \xFF}";  // which is then refused as not UTF-8
  out += Trim(whole.substr(0, whole.size() - 1).substr(whole.find(':') + 1));
}

/// Returns false for a value that has no plain text.
bool AppendPlain(Value value, std::string& out) {
  const uint32_t bit = BitOf(value);
  if ((bit & kIntegers) != 0) {
    AppendNumber(value.integer(), out);
  } else if (value.type == BSON_TYPE_DOUBLE) {
    const auto number = LoadAs<double>(value.bytes);
    std::isfinite(number) ? AppendNumber(number, out)
                          : void(out += std::isnan(number) ? "NaN" : (number > 0 ? "Infinity" : "-Infinity"));
  } else if (value.type == BSON_TYPE_DECIMAL128) {
    std::array<char, BSON_DECIMAL128_STRING> text;
    const auto number = LoadAs<bson_decimal128_t>(value.bytes);
    bson_decimal128_to_string(&number, text.data());
    out += text.data();
  } else if (value.type == BSON_TYPE_BOOL) {
    out += value.bytes[0] != 0 ? "true" : "false";
  } else if (value.type == BSON_TYPE_DATE_TIME) {
    const auto millis = LoadAs<int64_t>(value.bytes);
    static const TimePattern pattern("yyyy-MM-dd'T'HH:mm:ss.SSS");
    pattern.FormatDay(FloorDivide(millis, kMillisPerDay), FloorRemainder(millis, kMillisPerDay) * 1'000'000, out);
  } else if (value.type == BSON_TYPE_OID) {
    AppendHex(value.bytes, out);
  } else if (bit == kUuid) {
    AppendUuid(value.bytes.substr(5), out);
  } else if (value.type == BSON_TYPE_BINARY) {
    out += EncodeBase64(value.bytes.substr(5));
  } else {
    return false;
  }
  return true;
}

/// With `is_tagged`, what JSON has no type for is Extended JSON; else it is the text that a typed column takes.
void AppendJson(Value value, bool is_tagged, std::string& out) {
  if (value.is_null()) {
    out += "null";
  } else if (value.type == BSON_TYPE_UTF8) {
    AppendJsonString(value.text(), out);
  } else if (value.is_nested()) {
    const bool is_array = value.type == BSON_TYPE_ARRAY;
    const size_t start = out.append(is_array ? "[" : "{").size();
    value.ForEach([&](std::string_view name, Value member) {
      if (out.size() > start) out += ',';
      if (!is_array) AppendJsonString(name, out);
      AppendJson(member, is_tagged, out.append(is_array ? "" : ":"));
    });
    out += is_array ? ']' : '}';
  } else {
    std::string text;
    const bool has_text = AppendPlain(value, text);
    if (value.type == BSON_TYPE_BOOL || ((BitOf(value) & kNumbers) != 0 && IsJsonNumber(text))) {
      out += text;
    } else {
      has_text && !is_tagged ? AppendJsonString(text, out) : AppendExtended(value, out);
    }
  }
}

void AppendAsText(const Column& column, Value value, std::string& out) {
  const Type::type id = column.type->id();
  if (column.native_type == kRawType) {
    out.append(1, static_cast<char>(value.type)).append(value.bytes);
  } else if (column.meaning == Meaning::kJson || value.is_nested()) {
    AppendJson(value, /*is_tagged=*/!arrow::is_nested(id), out);
  } else if (value.type == BSON_TYPE_UTF8) {
    out += value.text();
  } else if (id == Type::FLOAT && value.type == BSON_TYPE_DOUBLE && std::isnormal(LoadAs<double>(value.bytes)) &&
             static_cast<float>(LoadAs<double>(value.bytes)) == LoadAs<double>(value.bytes)) {
    AppendNumber(static_cast<float>(LoadAs<double>(value.bytes)), out);
  } else if (!AppendPlain(value, out)) {
    AppendExtended(value, out);
  } else if (value.type == BSON_TYPE_DATE_TIME && (id == Type::STRING || IsInstant(*column.type))) {
    out += 'Z';
  }
}

/// Null unless all values have the column's own type, as they nearly always do.
ArrayPtr DecodeDirectly(const Column& column, std::span<const Value> values, const ColumnErrors& errors) {
  uint32_t types = 0;
  std::vector<Cell> cells(values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    types |= BitOf(values[row]);
    if (!values[row].is_null())
      cells[row] = values[row].type == BSON_TYPE_UTF8 ? values[row].text() : values[row].bytes;
  }
  const auto is = [&](Type::type id, uint32_t allowed) { return column.type->id() == id && (types & ~allowed) == 0; };
  const auto build = [&]<typename T>(const TypePtr& type, T /*zero*/, const auto& convert) {
    return BuildFixed<T>(type, cells, [&](Cell cell, size_t row, T& out) {
      out = convert(cell, row);
      return true;
    });
  };
  if (column.meaning != Meaning::kPlain || column.native_type == kRawType) return nullptr;
  if (is(Type::STRING, Bit(BSON_TYPE_UTF8))) return BuildBytes(column.type, cells, errors);
  if (is(Type::INT64, kIntegers))
    return build(column.type, int64_t{}, [&](Cell /*cell*/, size_t row) { return values[row].integer(); });
  if (is(Type::DOUBLE, Bit(BSON_TYPE_DOUBLE)))
    return build(column.type, double{}, [](Cell cell, size_t /*row*/) { return LoadAs<double>(cell); });
  if (is(Type::BOOL, Bit(BSON_TYPE_BOOL)))
    return PackBooleans(*build(arrow::uint8(), uint8_t{}, [](Cell cell, size_t /*row*/) { return cell[0] != 0; }));
  if (is(Type::TIMESTAMP, Bit(BSON_TYPE_DATE_TIME)) && FractionDigits(*column.type) == 6) {
    return BuildFixed<int64_t>(column.type, cells, [&](Cell cell, size_t row, int64_t& out) {
      if (!__builtin_mul_overflow(LoadAs<int64_t>(cell), 1000, &out)) return true;
      errors.Add(static_cast<int64_t>(row), std::to_string(LoadAs<int64_t>(cell)), "is out of range");
      return false;
    });
  }
  return nullptr;
}

ArrayPtr DecodeColumn(const Column& column, std::span<const Value> values, const ColumnErrors& errors) {
  if (ArrayPtr direct = DecodeDirectly(column, values, errors)) return direct;
  const bool is_raw = column.native_type == kRawType;
  const auto is_null = [&](Value value) { return is_raw ? value.type == BSON_TYPE_EOD : value.is_null(); };
  TextColumnBuilder builder;
  for (const Value value : values) {
    if (!is_null(value)) AppendAsText(column, value, builder.text());
    builder.EndValue();
  }
  TextColumn text = builder.Finish(nullptr);
  for (size_t row = 0; row < values.size(); ++row) {
    if (is_null(values[row])) text.cells[row] = {};
  }
  return ParseColumn(column, text.cells, {is_raw ? ParseRules::Syntax::kPlain : ParseRules::Syntax::kJson}, errors);
}

/// Finds names quickest when they come in the same order each time.
class Places {
 public:
  explicit Places(const Strings& names) : names_(names) {
    for (const auto& name : names) places_.emplace(name, places_.size());
  }

  /// The number of names if it is none of them.
  size_t Of(std::string_view name) {
    if (next_ >= names_.size() || names_[next_] != name) {
      const auto found = places_.find(name);
      if (found == places_.end()) return names_.size();
      next_ = found->second;
    }
    return std::exchange(next_, next_ + 1 == names_.size() ? 0 : next_ + 1);
  }

 private:
  const Strings& names_;
  std::map<std::string_view, size_t> places_;
  size_t next_ = 0;
};

[[noreturn]] void Outgrow(std::string_view field) {
  throw Error(Code::kOutgrown, Formatted("field '{}' is unlike what the first documents suggested", field));
}

}  // namespace

void Fields::Observe(Value document) {
  size_t place = 0;
  document.ForEach([&](std::string_view name, Value value) {
    if (place >= names.size() || names[place] != name)
      place = places_.try_emplace(std::string(name), names.size()).first->second;
    if (place == names.size()) {
      if (place == kMostFields || !IsUtf8(name)) {
        throw Error(
            Code::kJob,
            Formatted("these documents have over {} different fields, or one whose name is not text", kMostFields),
            "declare a schema, or read them whole with flat.sync-string");
      }
      names.emplace_back(name);
      types.push_back(0);
    }
    types[place++] |= BitOf(value);
  });
}

std::vector<Column> Fields::ToColumns(const TableId& table, const Wishes& wishes) const {
  std::vector<Column> columns;
  for (const auto& [name, seen] : std::views::zip(names, types)) {
    const Column raw{.name = name, .type = arrow::binary(), .native_system = kSystem, .native_type = kRawType};
    const auto wanted = wishes.target_column ? wishes.target_column(table, name) : std::nullopt;
    columns.push_back(wishes.native_system == kSystem ? raw : wanted.value_or(ColumnFor(name, seen)));
  }
  return columns;
}

CheckedBatch Decode(const TableSchema& table, const Fields& seen, std::span<const Value> documents) {
  const Strings names = seen.names.empty() ? table.ColumnNames() : seen.names;
  Places places(names);
  std::vector<std::vector<Value>> values(names.size());
  for (const Column& column : table.columns) values.at(places.Of(column.name)).resize(documents.size());
  CheckedBatch rows;
  for (size_t row = 0; row < documents.size(); ++row) {
    const auto refuse = [&](std::string reason) {
      rows.errors.push_back({.row = static_cast<int64_t>(row), .reason = std::move(reason), .hint = kHint});
      AppendJson(documents[row], /*is_tagged=*/true, rows.errors.back().value);
    };
    documents[row].ForEach([&](std::string_view name, Value value) {
      const size_t place = places.Of(name);
      const bool is_new = place == names.size();
      if (seen.is_sample && (is_new || (BitOf(value) & ~seen.types[place]) != 0)) Outgrow(name);
      if (is_new && !seen.names.empty())
        refuse(Formatted("has the field '{}', which no document had when the job began", Excerpt(name)));
      if (is_new || values[place].empty()) return;
      if (values[place][row].type != BSON_TYPE_EOD) refuse(Formatted("has the field '{}' twice", name));
      values[place][row] = value;
    });
  }
  arrow::ArrayVector arrays;
  for (const Column& column : table.columns)
    arrays.push_back(
        DecodeColumn(column, values[places.Of(column.name)], {rows.errors, static_cast<int>(arrays.size()), kHint}));
  rows.batch.rows = arrow::RecordBatch::Make(table.ToArrow(), std::ssize(documents), std::move(arrays));
  return rows;
}

CheckedBatch DecodeWhole(const TableSchema& table, std::span<const Value> documents) {
  CheckedBatch rows;
  rows.batch.rows = arrow::RecordBatch::Make(table.ToArrow(), std::ssize(documents),
                                             {DecodeColumn(table.columns[0], documents, {rows.errors, 0})});
  return rows;
}

}  // namespace culvert::mongodb
