#include "data/type_guess.h"

#include <algorithm>

#include "base/config_node.h"
#include "data/parse_number.h"
#include "data/parse_time.h"

namespace culvert {
namespace {

/// Numbers with a varying count of decimals are money or rates up to this many, and measurements beyond.
constexpr int kLongestMoneyScale = 6;

/// `1E5` is as likely a product code as a number; `1.0E5` and `1e-5` are not.
bool IsBareExponent(std::string_view number) {
  const size_t mark = number.find_first_of("eE");
  return mark != std::string_view::npos && IsDigit(number[mark + 1]) && !number.contains('.');
}

}  // namespace

void TypeGuess::ObserveText(std::string_view text) {
  if (!text.empty() && !has_text() && !ObserveTyped(text)) kinds_ |= kText;
}

bool TypeGuess::UniteDatesAndTimes() {
  if (kinds_ != (kDate | kWallClock)) return false;
  kinds_ = kWallClock;
  return true;
}

bool TypeGuess::ObserveTyped(std::string_view text) {
  if (ObserveShortNumber(text)) return true;
  DateTime time;
  int64_t micros = 0;
  if (StartsLikeIsoDate(text) && ParseDateTime(text, time) == nullptr && ToTimestamp(time, 6, micros) == nullptr) {
    kinds_ |= time.has_offset ? kInstant : (time.has_time ? kWallClock : kDate);
  } else if (IsBooleanWord(text)) {
    kinds_ |= kBoolean;
  } else if (StartsLikeNumber(text) && IsJsonNumber(text) && !IsBareExponent(text)) {
    ObserveNumber(text);
  } else if (IsNonFiniteWord(text)) {
    kinds_ |= kNumber;
    needs_float_ = true;
  } else {
    return false;
  }
  return true;
}

bool TypeGuess::ObserveShortNumber(std::string_view text) {
  if (text.size() > 15 || !StartsLikeNumber(text)) return false;
  const int size = static_cast<int>(text.size());
  const int sign = text[0] == '-' ? 1 : 0;
  int point = size;
  for (int at = sign; at < size; ++at) {
    if (IsDigit(text[at])) continue;
    if (text[at] != '.' || point != size || at == size - 1) return false;
    point = at;
  }
  kinds_ |= kNumber;
  ObserveDigits(point - sign, std::max(size - point - 1, 0));
  return true;
}

void TypeGuess::ObserveDigits(int whole, int scale) {
  whole_digits_ = std::max(whole_digits_, whole);
  min_scale_ = std::min(min_scale_, scale);
  max_scale_ = std::max(max_scale_, scale);
}

void TypeGuess::ObserveJson(std::string_view raw) {
  is_json_ = true;
  if (raw.starts_with('"')) {
    kinds_ |= kText;
  } else if (IsBooleanWord(raw)) {
    kinds_ |= kBoolean;
  } else if (StartsLikeNumber(raw)) {
    if (!ObserveShortNumber(raw)) ObserveNumber(raw);
  } else {
    kinds_ |= kNested;
  }
}

void TypeGuess::ObserveNumber(std::string_view text) {
  kinds_ |= kNumber;
  const bool has_exponent = std::ranges::any_of(text, [](char c) { return c > '9'; });
  double approximate = 0;
  if (fits_double_ && (has_exponent || text.size() > 15)) fits_double_ = ParseFloat(text, approximate) == nullptr;
  needs_float_ |= has_exponent;
  if (has_exponent) return;
  const size_t point = std::min(text.find('.'), text.size());
  const int scale = static_cast<int>(text.size() - std::min(point + 1, text.size()));
  ObserveDigits(static_cast<int>(point) - (text.starts_with('-') ? 1 : 0), scale);
  if (point > 18 && !ToInteger(text)) fits_bigint_ = false;
}

void TypeGuess::Merge(const TypeGuess& other) {
  kinds_ |= other.kinds_;
  is_json_ |= other.is_json_;
  needs_float_ |= other.needs_float_;
  fits_double_ &= other.fits_double_;
  fits_bigint_ &= other.fits_bigint_;
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  min_scale_ = std::min(min_scale_, other.min_scale_);
  max_scale_ = std::max(max_scale_, other.max_scale_);
}

TypePtr TypeGuess::NumberType() const {
  const bool is_measurement = max_scale_ > kLongestMoneyScale && min_scale_ != max_scale_;
  if (fits_double_ && (needs_float_ || is_measurement)) return arrow::float64();
  if (needs_float_) return nullptr;
  if (max_scale_ == 0 && fits_bigint_) return arrow::int64();
  const int digits = whole_digits_ + max_scale_;
  return digits > 38 ? nullptr : DecimalType(digits <= 18 ? 18 : 38, max_scale_);
}

Column TypeGuess::ToColumn(std::string name) const {
  TypePtr type;
  if (kinds_ == kBoolean) type = arrow::boolean();
  if (kinds_ == kNumber) type = NumberType();
  if (kinds_ == kDate) type = arrow::date32();
  if (kinds_ == kWallClock) type = WallClockType();
  if (kinds_ == kInstant) type = InstantType();
  if (type != nullptr) return {.name = std::move(name), .type = type};
  const bool needs_json = is_json_ && kinds_ != kText;
  return {.name = std::move(name), .type = arrow::utf8(), .meaning = needs_json ? Meaning::kJson : Meaning::kPlain};
}

}  // namespace culvert
