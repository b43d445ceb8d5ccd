// Finding the table in CSV as people save it: its delimiter, its header, and the rows around it that are not data.
#pragma once

#include "formats/csv/csv.h"

namespace culvert::csv {

struct Shape {
  char delimiter = ',';
  bool spaced = false;
  Strings names;            ///< Empty if the sample has no record.
  size_t spare_fields = 0;  ///< Empty ones that rows may have after the named.
  size_t top_bytes = 0;     ///< What comes before the rows.
  int64_t top_lines = 0;
};

/// `sample` is a block from the top of a file, and starts on `first_line`. Says what it found through `input`.
Shape FindShape(std::string_view sample, int64_t first_line, const Dialect& dialect, bool tidies,
                const FileInput& input);

/// Where the last record of a file's last block starts, if it looks like a row of totals.
std::optional<size_t> FindTotals(std::string_view block, const Shape& shape);

}  // namespace culvert::csv
