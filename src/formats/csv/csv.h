#pragma once

#include "formats/format.h"

namespace culvert::csv {

struct Dialect {
  char delimiter =
      '\0';            ///< When reading, '\0' picks the comma, semicolon, tab or bar that the first line has most of.
  bool header = true;  ///< With a header, columns are found by name; without, by position.
  int64_t skip_lines = 0;
  std::string row_end = "\n";
  std::string null_text;  ///< An unquoted field with this text is NULL too, and NULL is written as it.
};

std::unique_ptr<InputFormat> MakeInput(Dialect dialect);

/// The header is left out if the file already has content.
OutputFormat MakeOutput(Dialect dialect);

}  // namespace culvert::csv
