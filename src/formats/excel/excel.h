#pragma once

#include "formats/format.h"

namespace culvert::excel {

inline constexpr int64_t kMaxRows = 1 << 20;
inline constexpr int64_t kMaxColumns = 1 << 14;

struct SheetChoice {
  std::string name;
  bool takes_first = false;  ///< Without a name. Otherwise exactly one visible sheet may have content.
};

/// One sheet of an .xlsx or .xls file, as csv::Dialect::read_sheet describes it. Values are those stored, not those
/// shown; a formula gives its last result.
std::unique_ptr<ByteSource> ReadSheet(const FileInput& input, const SheetChoice& choice);

/// A value that a cell's number would change is written as text, and text is never a formula.
OutputFormat MakeOutput(const std::string& sheet_name);
ColumnCheck MakeCheck();

}  // namespace culvert::excel
