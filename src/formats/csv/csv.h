#pragma once

#include <optional>

#include "formats/text_decoder.h"

namespace culvert::csv {

enum class Totals { kStop, kSkip, kKeep };

struct Dialect {
  char delimiter = '\0';  ///< When reading, '\0' picks among comma, semicolon, tab and bar.
  bool header = true;     ///< With a header, columns are found by name; without, by position.
  std::string row_end = "\n";
  std::string null_text;  ///< An unquoted field with this text is NULL too, and NULL is written as it.
  bool escapes_formulas = false;

  // What is not set here is found from the content of a tidied file.
  std::optional<int64_t> skip_lines;  ///< Above the header.
  std::optional<int64_t> unit_rows;   ///< Below it.
  std::optional<bool> spaced;         ///< A space follows each delimiter.
  bool keeps_blank_rows = false;
  Totals totals = Totals::kStop;

  /// For a spreadsheet, which comes as CSV with a line for each row, its text quoted and its last empty cells left out.
  std::function<std::unique_ptr<ByteSource>(const FileInput&)> read_sheet;
  std::string nested_delimiter;  ///< Between the fields of a nested row that is not JSON.
};

std::unique_ptr<InputFormat> MakeInput(TextSettings settings, Dialect dialect);

/// The header is left out if the file already has content.
OutputFormat MakeOutput(Dialect dialect);

}  // namespace culvert::csv
