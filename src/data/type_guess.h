#pragma once

#include <string_view>

#include "data/schema.h"

namespace culvert {

/// Finds the narrowest type that holds every value of a column without changing one; text if there is no other.
class TypeGuess {
 public:
  /// A field of a text file. Empty text says nothing about the type.
  void ObserveText(std::string_view text);
  /// The same, but returns false and observes nothing if the field can only be text.
  bool ObserveTyped(std::string_view text);
  /// A JSON value other than null, as written. Strings stay text; a mix of kinds is JSON.
  void ObserveJson(std::string_view raw);
  void Merge(const TypeGuess& other);

  /// Makes dates count as midnights if there are wall-clock times too. Returns whether there are both.
  bool UniteDatesAndTimes();

  bool has_text() const { return (kinds_ & kText) != 0; }
  bool has_decimal_point() const { return max_scale_ > 0; }

  /// A nullable column of the type found.
  Column ToColumn(std::string name) const;

 private:
  enum Kind : unsigned {
    kBoolean = 1U << 0,
    kNumber = 1U << 1,
    kDate = 1U << 2,
    kWallClock = 1U << 3,
    kInstant = 1U << 4,
    kText = 1U << 5,
    kNested = 1U << 6,
  };

  /// The fast way for plain numbers that any number type holds. Returns false for other text.
  bool ObserveShortNumber(std::string_view text);
  void ObserveNumber(std::string_view text);
  void ObserveDigits(int whole, int scale);
  /// nullptr if no number type holds all the values.
  TypePtr NumberType() const;

  unsigned kinds_ = 0;
  bool is_json_ = false;
  bool needs_float_ = false;  ///< An exponent, NaN or infinity.
  bool fits_double_ = true;
  bool fits_bigint_ = true;
  int whole_digits_ = 0;
  int min_scale_ = std::numeric_limits<int>::max();
  int max_scale_ = 0;
};

/// Whether `text` starts as a number that prints back the same way: no plus sign, no leading zero, not "-0".
constexpr bool StartsLikeNumber(std::string_view text) {
  if (text == "-0") return false;
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && IsDigit(text[0]) && (text[0] != '0' || text.size() == 1 || !IsDigit(text[1]));
}

constexpr bool StartsLikeIsoDate(std::string_view text) {
  return text.size() >= 10 && text[4] == '-' && text[7] == '-' && IsDigit(text[9]);
}

constexpr bool IsNonFiniteWord(std::string_view text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

constexpr bool IsBooleanWord(std::string_view text) {
  return text == "false" || text == "true" || text == "FALSE" || text == "TRUE" || text == "False" || text == "True";
}

}  // namespace culvert
