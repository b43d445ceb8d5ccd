#include "connectors/mongodb/encode.h"

#include <charconv>

#include "base/config_node.h"
#include "base/formatted.h"
#include "connectors/mongodb/client.h"
#include "data/binary_text.h"
#include "data/calendar.h"
#include "data/format_bytes.h"
#include "data/json_splitter.h"
#include "data/parse_number.h"

namespace culvert::mongodb {
namespace {

using arrow::Type;

constexpr char kProblem = '\xFE';
constexpr int kDecimalDigits = 34;
constexpr const char* kZeroInName = "has a name with a zero byte";

// Each of these appends a type's byte and a value, or throws Code::kData.

template <typename T>
void Put(bson_type_t type, T value, std::string& out) {
  out += static_cast<char>(type);
  AppendRaw(value, out);
}

void PutText(std::string_view text, std::string& out) {
  Put(BSON_TYPE_UTF8, static_cast<int32_t>(text.size() + 1), out);
  out.append(text).push_back('\0');
}

void PutBytes(std::string_view bytes, bson_subtype_t subtype, std::string& out) {
  Put(BSON_TYPE_BINARY, static_cast<int32_t>(bytes.size()), out);
  out.append(1, static_cast<char>(subtype)).append(bytes);
}

void PutDecimal(std::string_view text, std::string& out) {
  bson_decimal128_t number;
  if (!bson_decimal128_from_string_w_len(text.data(), static_cast<int>(text.size()), &number))
    throw Error(Code::kData, "has more than the 34 digits of a BSON decimal");
  Put(BSON_TYPE_DECIMAL128, number, out);
}

void PutJsonNumber(std::string_view text, std::string& out) {
  if (const auto whole = ToInteger(text))
    return std::in_range<int32_t>(*whole) ? Put(BSON_TYPE_INT32, static_cast<int32_t>(*whole), out)
                                          : Put(BSON_TYPE_INT64, *whole, out);
  double number = 0;
  ParseFloat(text, number) == nullptr ? Put(BSON_TYPE_DOUBLE, number, out) : PutDecimal(text, out);
}

/// `put(index, out)` appends each member's value, and `name_of(index)` names it.
template <typename NameOf, typename PutMember>
void PutNested(bson_type_t type, int64_t size, const NameOf& name_of, const PutMember& put, std::string& out) {
  const size_t start = BeginDocument(out += static_cast<char>(type));
  for (int64_t index = 0; index < size; ++index) {
    const std::string name = type == BSON_TYPE_ARRAY ? std::to_string(index) : std::string(name_of(index));
    if (name.contains('\0')) throw Error(Code::kData, kZeroInName);
    const size_t member = out.size();
    put(index, out);
    out.insert(member + 1, name.c_str(), name.size() + 1);
  }
  EndDocument(start, out);
}

/// Names such as `$oid` mean nothing here: the user's text stays text.
void PutJson(std::string_view json, std::string& out) {
  json = Trim(json);
  if (json == "null") return out.push_back(BSON_TYPE_NULL);
  if (json == "true" || json == "false") return Put(BSON_TYPE_BOOL, json == "true", out);
  if (IsJsonNumber(json)) return PutJsonNumber(json, out);
  const bool is_nested = json.starts_with('{') || json.starts_with('[');
  const std::string wrapped = is_nested ? "" : Formatted("[{}]", json);
  CellStore store;
  JsonSplitter splitter;
  if (const Problem problem = splitter.Split(is_nested ? json : wrapped, store)) throw Error(Code::kData, problem);
  const auto members = splitter.members();
  if (!is_nested && members.size() != 1) throw Error(Code::kData, "is not valid JSON");
  if (!is_nested) return PutText(members[0].text, out);
  PutNested(
      splitter.is_object() ? BSON_TYPE_DOCUMENT : BSON_TYPE_ARRAY, std::ssize(members),
      [&](int64_t index) { return members[index].key; },
      [&](int64_t index, std::string& bytes) {
        members[index].is_string() ? PutText(members[index].text, bytes) : PutJson(members[index].raw, bytes);
      },
      out);
}

void PutEncoded(const EncodedColumn& column, int64_t row, std::string& out) {
  if (!column.problem(row).empty()) throw Error(Code::kData, std::string(column.problem(row)));
  out.append(1, static_cast<char>(column[row].type)).append(column[row].bytes);
}

template <typename PutRow>
TextColumn EncodeRows(const arrow::Array& array, const PutRow& put) {
  TextColumnBuilder builder;
  std::string& out = builder.text();
  const bool has_nulls = array.null_count() > 0;
  for (int64_t row = 0; row < array.length(); ++row) {
    const size_t start = out.size();
    try {
      if (!has_nulls || array.IsValid(row)) put(row, out);
    } catch (const Error& error) {
      out.erase(start).append(1, kProblem).append(error.what());
    }
    builder.EndValue();
  }
  return builder.Finish(&array);
}

template <typename PutCell>
TextColumn EncodeTexts(const arrow::Array& array, const PutCell& put) {
  const TextColumn text = FormatBytes(array);
  return EncodeRows(array, [&](int64_t row, std::string& out) { put(text.cells[row], out); });
}

TextColumn EncodeIntegers(const arrow::Array& array) {
  return VisitInteger(*array.type(), [&]<typename T>(T) {
    const T* values = array.data()->GetValues<T>(1);
    return EncodeRows(array, [&](int64_t row, std::string& out) {
      if (std::in_range<int32_t>(std::numeric_limits<T>::max()))
        return Put(BSON_TYPE_INT32, static_cast<int32_t>(+values[row]), out);
      if (std::in_range<int64_t>(values[row])) return Put(BSON_TYPE_INT64, static_cast<int64_t>(+values[row]), out);
      PutDecimal(std::to_string(values[row]), out);
    });
  });
}

TextColumn EncodeStrings(const Column& column, const arrow::Array& array, Inexact inexact) {
  if (column.meaning == Meaning::kJson) return EncodeTexts(array, PutJson);
  if (column.meaning == Meaning::kNumber && inexact != Inexact::kText) return EncodeTexts(array, PutDecimal);
  const bool is_id = column.native_system == kSystem && column.native_type == kObjectIdType;
  if (!is_id && column.meaning != Meaning::kUuid) return EncodeTexts(array, PutText);
  return EncodeTexts(array, [&](Cell text, std::string& out) {
    const std::string bytes = DecodeHex(ReplaceAll(text, "-", "")).value_or("");
    if (bytes.size() != (is_id ? 12 : 16)) return PutText(text, out);
    is_id ? void(out.append(1, BSON_TYPE_OID).append(bytes)) : PutBytes(bytes, BSON_SUBTYPE_UUID, out);
  });
}

TextColumn EncodeTimestamps(const Column& column, const arrow::Array& array, Inexact inexact) {
  if (inexact == Inexact::kText && column.fraction_digits.value_or(6) > 3) {
    return EncodeTexts(array, [](Cell text, std::string& out) {
      PutText(ReplaceAll(text.substr(0, 11), " ", "T").append(text.substr(11)), out);
    });
  }
  const int64_t per_milli = PowerOfTen(FractionDigits(*array.type()) - 3);
  return EncodeRows(array, [&, values = array.data()->GetValues<int64_t>(1)](int64_t row, std::string& out) {
    if (values[row] % per_milli != 0 && inexact != Inexact::kRound)
      throw Error(Code::kData, "is finer than the millisecond of a BSON date");
    Put(BSON_TYPE_DATE_TIME, FloorDivide(values[row], per_milli), out);
  });
}

TextColumn EncodeStructs(const arrow::StructArray& array, Inexact inexact) {
  std::vector<EncodedColumn> members;
  for (const auto& member : array.fields()) members.emplace_back(Column{}, *member, inexact);
  return EncodeRows(array, [&](int64_t row, std::string& out) {
    PutNested(
        BSON_TYPE_DOCUMENT, std::ssize(members),
        [&](int64_t index) { return array.type()->field(static_cast<int>(index))->name(); },
        [&](int64_t index, std::string& bytes) { PutEncoded(members[index], row, bytes); }, out);
  });
}

/// Maps too.
TextColumn EncodeLists(const arrow::ListArray& array, Inexact inexact) {
  const bool is_map = array.type_id() == Type::MAP;
  const int64_t first = array.value_offset(0);
  const auto own = [&](const ArrayPtr& all) { return all->Slice(first, array.value_offset(array.length()) - first); };
  const ArrayPtr values = own(is_map ? As<arrow::MapArray>(array).items() : array.values());
  const EncodedColumn items({}, *values, inexact);
  const TextColumn keys = is_map ? FormatText(*own(As<arrow::MapArray>(array).keys())) : TextColumn{};
  return EncodeRows(array, [&](int64_t row, std::string& out) {
    const int64_t start = array.value_offset(row) - first;
    PutNested(
        is_map ? BSON_TYPE_DOCUMENT : BSON_TYPE_ARRAY, array.value_length(row),
        [&](int64_t index) { return keys.cells[start + index]; },
        [&](int64_t index, std::string& bytes) { PutEncoded(items, start + index, bytes); }, out);
  });
}

TextColumn Encode(const Column& column, const arrow::Array& array, Inexact inexact) {
  if (column.native_type == kRawType) return {CellsOf(array)};
  if (arrow::is_integer(array.type_id())) return EncodeIntegers(array);
  switch (array.type_id()) {
    case Type::BOOL:
      return EncodeRows(array, [&](int64_t row, std::string& out) {
        Put(BSON_TYPE_BOOL, As<arrow::BooleanArray>(array).Value(row), out);
      });
    case Type::DOUBLE:
      return EncodeRows(array, [&](int64_t row, std::string& out) {
        Put(BSON_TYPE_DOUBLE, As<arrow::DoubleArray>(array).Value(row), out);
      });
    case Type::FLOAT:  // the double that prints the same
      return EncodeTexts(array, [](Cell text, std::string& out) {
        double number = 0;
        std::from_chars(text.begin(), text.end(), number);
        Put(BSON_TYPE_DOUBLE, number, out);
      });
    case Type::DECIMAL128:
    case Type::DECIMAL256:
      return EncodeTexts(array,
                         inexact == Inexact::kText && As<arrow::DecimalType>(*array.type()).precision() > kDecimalDigits
                             ? PutText
                             : PutDecimal);
    case Type::STRING:
      return EncodeStrings(column, array, inexact);
    case Type::BINARY:
      return EncodeTexts(array, [](Cell bytes, std::string& out) { PutBytes(bytes, BSON_SUBTYPE_BINARY, out); });
    case Type::DATE32:
      return EncodeRows(array, [&](int64_t row, std::string& out) {
        Put(BSON_TYPE_DATE_TIME, As<arrow::Date32Array>(array).Value(row) * (kMicrosPerDay / 1000), out);
      });
    case Type::TIMESTAMP:
      return EncodeTimestamps(column, array, inexact);
    case Type::STRUCT:
      return EncodeStructs(As<arrow::StructArray>(array), inexact);
    case Type::LIST:
    case Type::MAP:
      return EncodeLists(As<arrow::ListArray>(array), inexact);
    default:
      return EncodeTexts(array, PutText);
  }
}

}  // namespace

EncodedColumn::EncodedColumn(const Column& column, const arrow::Array& values, Inexact inexact)
    : cells_(Encode(column, values, inexact)), leaves_out_nulls_(column.native_type == kRawType) {}

Value EncodedColumn::operator[](int64_t row) const {
  const Cell cell = cells_.cells[row];
  if (cell.empty()) return {leaves_out_nulls_ ? BSON_TYPE_EOD : BSON_TYPE_NULL};
  return {static_cast<bson_type_t>(static_cast<unsigned char>(cell[0])), cell.substr(1)};
}

std::string_view EncodedColumn::problem(int64_t row) const {
  const Cell cell = cells_.cells[row];
  return cell.starts_with(kProblem) ? cell.substr(1) : "";
}

}  // namespace culvert::mongodb
