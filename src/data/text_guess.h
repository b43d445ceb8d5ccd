#pragma once

#include <array>
#include <optional>
#include <string>

#include "data/spelling.h"
#include "data/type_guess.h"

namespace culvert {

/// A TypeGuess for text that people wrote. It follows two readings at once, a decimal point with the month first and a
/// decimal comma with the day first, until a value rules one out.
class TextGuess {
 public:
  struct Verdict {
    Column column;
    std::optional<Spelling> spelling;  ///< Set if the values need ParseSpelledColumn.
    std::string_view open_option;      ///< If the column is text for want of evidence, the option that would settle it.
    std::string example;               ///< A value that is not in the plain spelling.
  };

  void Observe(std::string_view text);
  /// A spreadsheet's text cell: a column that has no other stays text.
  void ObserveTextCell(std::string_view text);
  void ObserveJson(std::string_view raw) { plain_.ObserveJson(raw); }
  void Merge(const TextGuess& other);

  /// The conventions that this column's values leave no doubt about.
  Spelling Proof() const;
  /// `given` comes from options and binds. `hinted` is what the table's columns prove, and settles a doubt.
  Verdict Decide(const std::string& name, Spelling given, Spelling hinted) const;

 private:
  enum Seen : unsigned {
    kRespelled = 1U << 0,
    kTwoReadings = 1U << 1,
    kDecimalComma = 1U << 2,
    kTrueLetter = 1U << 3,
    kFalseLetter = 1U << 4,  ///< Or "no", which is also a country.
    kBooleanWord = 1U << 5,
    kTextCell = 1U << 6,
    kOtherCell = 1U << 7,
  };

  bool is_text() const { return readings_[0].has_text() && readings_[1].has_text(); }
  void ObserveValue(std::string_view text);
  void ObserveSpelled(std::string_view text);
  bool ObserveBoolean(std::string_view text);
  void ObserveCurrency(std::string_view currency);
  /// The column under one reading, or nothing if it is text there.
  std::optional<Column> Reading(size_t index, bool* unites_dates = nullptr) const;

  TypeGuess plain_;  ///< Values in the plain spelling.
  std::array<TypeGuess, 2> readings_;
  unsigned seen_ = 0;
  std::string_view currency_;
  std::string example_;
};

}  // namespace culvert
