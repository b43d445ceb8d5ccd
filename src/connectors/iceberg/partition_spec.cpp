#include "connectors/iceberg/partition_spec.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/url.h"
#include "data/calendar.h"

namespace culvert::iceberg {

using arrow::Type;

PartitionField::PartitionField(const Json& json, Field its_source)
    : source(std::move(its_source)), transform(json.at("transform")) {
  const Strings names{"identity", "bucket", "truncate", "year", "month", "day", "hour", "void"};
  kind_ = static_cast<Kind>(std::ranges::find(names, transform.substr(0, transform.find('['))) - names.begin());
  if (kind_ == Kind::kBucket || kind_ == Kind::kTruncate) {
    const std::vector<int> numbers = ArgumentsOf(transform);
    width_ = numbers.size() == 1 ? numbers[0] : 0;
    if (width_ < 1) kind_ = Kind::kUnknown;
  }
  const bool keeps_type = is_identity() || is_void() || kind_ == Kind::kTruncate;
  result = keeps_type ? source : LeafCalled(kind_ == Kind::kDay ? "date" : "int");
  result.id = json.at("field-id");
  result.name = json.at("name");
}

bool PartitionField::Fits() const {
  const Type::type type = source.type->id();
  if (kind_ == Kind::kIdentity) return !source.is_nested();
  if (kind_ == Kind::kBucket) return !source.is_nested() && type != Type::BOOL && !arrow::is_floating(type);
  if (kind_ == Kind::kTruncate)
    return arrow::is_integer(type) || arrow::is_decimal(type) || arrow::is_binary_like(type);
  return kind_ <= Kind::kHour && (type == Type::TIMESTAMP || (type == Type::DATE32 && kind_ != Kind::kHour));
}

Json PartitionField::Design(const std::string& term, const Fields& fields, int id) {
  const size_t bracket = term.find('(');
  const bool is_call = bracket != std::string::npos && term.ends_with(')');
  std::string name = is_call ? Lower(Trim(term.substr(0, bracket))) : "identity";
  if (name.ends_with('s')) name.pop_back();  // Spark has both `day` and `days`
  Strings arguments = is_call ? SplitTrimmed(term.substr(bracket + 1, term.size() - bracket - 2), ',') : Strings{term};
  if (arguments.size() == 2 && ToInteger(arguments[0])) std::swap(arguments[0], arguments[1]);
  const bool has_width = name == "bucket" || name == "truncate";
  if (arguments.size() == (has_width ? 2 : 1)) {
    const Field source = lake::Select(fields, {arguments[0]})[0];
    Json json{{"source-id", source.id},
              {"field-id", id},
              {"name", is_call ? Formatted("{}_{}", source.name, name == "truncate" ? "trunc" : name) : source.name},
              {"transform", has_width ? Formatted("{}[{}]", name, arguments[1]) : name}};
    if (PartitionField(json, source).Fits()) return json;
  }
  throw Error(Code::kJob, Formatted("it cannot be partitioned by '{}'", term),
              "write a column, year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c), of a fitting type");
}

Value PartitionField::Truncate(Value value) const {
  if (const auto* number = std::get_if<Int128>(&value)) return *number - (*number % width_ + width_) % width_;
  auto& bytes = std::get<std::string>(value);
  size_t end = 0;
  for (int64_t taken = 0; taken < width_ && end < bytes.size(); ++taken) {
    for (++end; source.type->id() == Type::STRING && end < bytes.size() && (bytes[end] & 0xC0) == 0x80;) ++end;
  }
  bytes.resize(end);
  return value;
}

Value PartitionField::Bucket(const Value& value) const {
  const bool is_long = std::holds_alternative<Int128>(value) && !arrow::is_decimal(source.type->id());
  const std::string bytes = is_long ? lake::ToLittleEndian(value, *arrow::int64()) : ToBound(value, source);
  return Int128{(lake::Murmur3(bytes, 0) & INT32_MAX) % width_};
}

Value PartitionField::Apply(Value value) const {
  if (is_identity()) return value;
  if (is_void() || lake::IsMissing(value)) return {};
  if (kind_ == Kind::kBucket) return Bucket(value);
  if (kind_ == Kind::kTruncate) return Truncate(std::move(value));
  const int64_t time = lake::ToInt64(value);
  if (kind_ == Kind::kHour) return Int128{FloorDivide(time, kMicrosPerDay / 24)};
  const int64_t days = source.type->id() == Type::DATE32 ? time : FloorDivide(time, kMicrosPerDay);
  if (kind_ == Kind::kDay) return Int128{days};
  const CivilDate date = CivilDate::FromDays(days);
  return Int128{kind_ == Kind::kYear ? date.year - 1970 : (date.year - 1970) * 12 + date.month - 1};
}

bool PartitionField::Admits(const lake::Comparison& test, const lake::Range& range) const {
  using Sign = lake::Comparison::Sign;
  if (test.field.id != source.id || !is_known() || is_void()) return true;
  if (is_identity() || lake::IsMissing(test.literal)) return test.MayHold(range);
  if (test.sign == Sign::kUnequal || (kind_ == Kind::kBucket && test.sign != Sign::kEqual)) return range.may_have_value;
  lake::Comparison projected{result, test.sign, Apply(test.literal)};
  // Iceberg before 0.11 rounded times before 1970 upwards, and Java's truncation wraps around at the least number.
  if (kind_ != Kind::kBucket && projected.literal < Value(Int128{0})) return range.may_have_value;
  if (test.sign == Sign::kLess) projected.sign = Sign::kAtMost;
  if (test.sign == Sign::kGreater) projected.sign = Sign::kAtLeast;
  return projected.MayHold(range);
}

/// Only people read these names.
std::string PartitionField::FolderOf(const Value& value) const {
  constexpr size_t kMaxBytes = 120;
  std::string text = lake::ToText(value, result.type);
  if (!lake::IsMissing(value) && kind_ >= Kind::kYear && kind_ != Kind::kDay) {
    const int64_t count = lake::ToInt64(value);
    if (kind_ == Kind::kYear) text = std::to_string(1970 + count);
    if (kind_ == Kind::kMonth)
      text = Formatted("{}-{:02}", 1970 + FloorDivide(count, 12), FloorRemainder(count, 12) + 1);
    if (kind_ == Kind::kHour)
      text = Formatted("{}-{:02}", lake::ToText(Int128{FloorDivide(count, 24)}, arrow::date32()),
                       FloorRemainder(count, 24));
  }
  const auto plain = [](const std::string& any) {
    return ReplaceAll(PercentEncode(any), "%", "_").substr(0, kMaxBytes);
  };
  return Formatted("{}={}", plain(result.name), plain(text));
}

bool Spec::is_unpartitioned() const { return std::ranges::all_of(fields, &PartitionField::is_void); }

std::string Spec::FolderOf(const Values& partition) const {
  std::string folder;
  for (const auto& [field, value] : std::views::zip(fields, partition)) folder += "/" + field.FolderOf(value);
  return folder;
}

}  // namespace culvert::iceberg
