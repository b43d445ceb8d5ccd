// Delimited text without quoting, as Hive and SeaTunnel have it. Nested values are divided by control characters.
#pragma once

#include "formats/text_decoder.h"

namespace culvert::hive_text {

struct Dialect {
  /// SeaTunnel's habits: blank fields are NULL, rows may be ragged, bytes are not base64, and no line feed ends a file.
  bool is_seatunnel = false;
  std::string delimiter = "\x01";
  std::string row_end = "\n";
  std::string null_text = "\\N";
  bool header = false;  ///< Written only.
  int64_t skip_lines = 0;

  /// How many levels deeper than a map its values are.
  int map_levels() const { return is_seatunnel ? 1 : 2; }
};

/// Without a declared schema, each line is one value of the column `content`.
std::unique_ptr<InputFormat> MakeInput(TextSettings settings, Dialect dialect);

OutputFormat MakeOutput(Dialect dialect);
ColumnCheck MakeCheck(Dialect dialect);

}  // namespace culvert::hive_text
