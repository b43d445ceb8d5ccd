#pragma once

#include "data/cells.h"
#include "data/schema.h"

namespace culvert {

struct ParseRules {
  enum class Syntax {
    kPlain,  ///< Bytes stand for themselves.
    kCsv,    ///< Bytes may be `\x` and hexadecimal digits; a blank cell is NULL unless the column is text or bytes.
    kJson,   ///< Bytes are base64.
  };
  Syntax syntax = Syntax::kPlain;
  /// The type came from TypeGuess, so take only the spellings that it would have: `007` is then no integer.
  bool guessed = false;
};

/// Parses text into an array of the column's type. Lists, maps and rows are written as JSON. A value that the type
/// cannot hold exactly becomes an error and a NULL.
ArrayPtr ParseColumn(const Column& column, Cells cells, ParseRules rules, const ColumnErrors& errors);

}  // namespace culvert
