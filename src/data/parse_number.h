// Exact number parsers: each stores the value that the text means, or says why it cannot.
#pragma once

#include <arrow/util/decimal.h>

#include <charconv>
#include <string_view>

#include "base/text.h"
#include "data/cells.h"

namespace culvert {

/// `true`, `t`, `yes`, `y`, `on`, `1` and their opposites, in any case.
Problem ParseBoolean(std::string_view text, uint8_t& out);

/// The fast way for nearly all numbers: `[-]digits[.digits]` with no leading zero and at most `scale` decimals, which
/// has at most `precision` digits, and 18, when scaled. Returns false for any other text.
inline bool ParsePlainNumber(std::string_view text, int precision, int scale, int64_t& out) {
  const bool negative = !text.empty() && text[0] == '-';
  const char* first = text.begin() + (negative ? 1 : 0);
  const char* at = first;
  uint64_t value = 0;
  const auto read_digits = [&] {
    const char* start = at;
    for (; at != text.end() && IsDigit(*at); ++at) value = value * 10 + (*at - '0');
    return at - start;
  };
  const int64_t whole = read_digits();
  int64_t fraction = 0;
  if (scale > 0 && at != text.end() && *at == '.') {
    ++at;
    fraction = read_digits();
  }
  if (at != text.end() || whole == 0 || fraction > scale || whole + scale > std::min(precision, 18)) return false;
  for (; fraction < scale; ++fraction) value *= 10;
  out = static_cast<int64_t>(negative ? -value : value);
  return (whole == 1 || *first != '0') && (value != 0 || !negative);
}

/// Stores the number times 10^scale. Signs, exponents and surplus zeros are fine; lost digits are not.
Problem ParseDecimal(std::string_view text, int precision, int scale, Int128& out);
Problem ParseDecimal(std::string_view text, int precision, int scale, arrow::Decimal256& out);

/// Takes the nearest binary value only if it gives back every digit of `text`, so 0.1 is a double and
/// 9007199254740993 is not.
Problem ParseFloat(std::string_view text, float& out);
Problem ParseFloat(std::string_view text, double& out);

template <typename T>
Problem ParseInteger(std::string_view text, T& out) {
  const auto [end, status] = std::from_chars(text.begin(), text.end(), out);
  if (status == std::errc{} && end == text.end()) [[likely]] {
    return nullptr;
  }
  Int128 wide = 0;
  if (ParseDecimal(text, 38, 0, wide) != nullptr) return "is not a whole number in range";
  out = static_cast<T>(wide);
  return out == wide ? nullptr : "is out of range";
}

}  // namespace culvert
