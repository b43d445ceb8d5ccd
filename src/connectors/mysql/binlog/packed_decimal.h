#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "connectors/mysql/binlog/bytes.h"

namespace culvert::mysql {

/// A decimal is groups of nine digits in four bytes each, with a shorter group at either end.
class PackedDecimal {
 public:
  PackedDecimal(int precision, int scale);

  size_t size() const { return size_; }

  /// Calls `add(value, digits)` for each group of `bytes`, which has size(). Returns whether it is negative.
  template <typename Add>
  bool ForEachGroup(std::string_view bytes, const Add& add) const {
    const bool is_negative = (bytes[0] & 0x80) == 0;
    const char* at = bytes.data();
    for (int group = 0; group < groups_; ++group) {
      const int size = kBytesOfDigits[digits_[group]];
      uint64_t value = BigEndian({std::exchange(at, at + size), static_cast<size_t>(size)});
      if (group == 0) value ^= uint64_t{0x80} << (8 * (size - 1));
      add(is_negative ? ~value & ((uint64_t{1} << (8 * size)) - 1) : value, digits_[group]);
    }
    return is_negative;
  }

  std::string ToText(std::string_view bytes) const;

 private:
  static constexpr std::array kBytesOfDigits{0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

  std::array<int, 12> digits_{};
  int groups_ = 0;
  size_t size_ = 0;
  int scale_;
};

}  // namespace culvert::mysql
