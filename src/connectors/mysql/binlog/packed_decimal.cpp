#include "connectors/mysql/binlog/packed_decimal.h"

#include <algorithm>

#include "base/formatted.h"

namespace culvert::mysql {

PackedDecimal::PackedDecimal(int precision, int scale) : scale_(scale) {
  constexpr int kMostDigits = 81;
  if (precision < 1 || precision > kMostDigits || scale > precision) ThrowUndecodable();
  const auto add = [&](int digits) {
    if (digits > 0) digits_[groups_++] = digits;
    size_ += kBytesOfDigits[digits];
  };
  add((precision - scale) % 9);
  for (int group = 0; group < (precision - scale) / 9 + scale / 9; ++group) add(9);
  add(scale % 9);
}

std::string PackedDecimal::ToText(std::string_view bytes) const {
  std::string text = "0";
  const bool is_negative =
      ForEachGroup(bytes, [&](uint64_t value, int digits) { text += Formatted("{:0{}}", value, digits); });
  text.erase(0, std::min(text.find_first_not_of('0'), text.size() - scale_ - 1));
  if (scale_ > 0) text.insert(text.size() - scale_, 1, '.');
  return is_negative ? "-" + text : text;
}

}  // namespace culvert::mysql
