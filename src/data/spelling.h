// Numbers, dates and booleans as people write them, turned into the plain spelling that ParseColumn reads.
#pragma once

#include <string>
#include <string_view>

#include "data/parse_column.h"

namespace culvert {

/// The two conventions that a value alone may not show.
struct Spelling {
  char decimal_mark = '\0';   ///< '.' or ',', or '\0' if it is not known.
  char first_of_date = '\0';  ///< 'd' or 'm' for dates that end in the year, or '\0'.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spelling, decimal_mark, first_of_date)

/// Also trims no-break spaces.
std::string_view TrimBlanks(std::string_view text);

/// Takes grouped digits, a currency sign, and brackets or a trailing minus for a negative number. Refuses leading
/// zeros.
bool RespellNumber(std::string_view text, char decimal_mark, std::string& out, std::string_view* currency = nullptr);

/// Takes a date with a four-digit year, in digits or with an English month, and an optional time of day.
bool RespellDate(std::string_view text, char first_of_date, std::string& out);

/// ParseColumn for values in any such spelling. Where `spelling` is silent, a value with two readings is an error.
ArrayPtr ParseSpelledColumn(const Column& column, Cells cells, Spelling spelling, ParseRules rules,
                            const ColumnErrors& errors);

}  // namespace culvert
