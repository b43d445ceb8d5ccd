// Exact number parsers: each stores the value that the text means, or says why it cannot.
#pragma once

#include <arrow/util/decimal.h>

#include <charconv>
#include <string_view>

#include "data/cells.h"

namespace culvert {

/// `true`, `t`, `yes`, `y`, `on`, `1` and their opposites, in any case.
Problem ParseBoolean(std::string_view text, uint8_t& out);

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
