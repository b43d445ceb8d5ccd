#pragma once

#include <cstdint>
#include <limits>

#include "data/arrow_support.h"

namespace culvert {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

/// PostgreSQL's `infinity` for dates and timestamps, whose negation is `-infinity`, and its NaN for decimals.
/// A source gives them only to a sink that asked for its native values.
template <typename T>
inline constexpr T kInfinite = std::numeric_limits<T>::max();
inline constexpr Int128 kDecimalNan = static_cast<Int128>(~__uint128_t{0} >> 1);

template <typename T>
constexpr bool IsInfinite(T value) {
  return value == kInfinite<T> || value == -kInfinite<T>;
}

constexpr int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr int64_t FloorRemainder(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

constexpr int64_t PowerOfTen(int exponent) {
  int64_t power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

/// Digits after the second in a time, duration or timestamp type.
inline int FractionDigits(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP && As<arrow::TimestampType>(type).unit() == arrow::TimeUnit::NANO ? 9 : 6;
}

/// A day of the proleptic Gregorian calendar; year 0 is 1 BC. <chrono> stops at year 32767 and databases do not, so
/// these move by whole 400-year cycles around it.
struct CivilDate {
  int64_t year;
  int month;
  int day;

  bool IsValid() const;
  int64_t ToDays() const;  ///< Since 1970-01-01.
  static CivilDate FromDays(int64_t days);
};

}  // namespace culvert
