#pragma once

#include <limits>

#include "data/format_column.h"

namespace culvert::transforms {

/// Makes text from each value's text; NULL stays NULL. `append(cell, out)` must add valid UTF-8, and may throw an
/// error that blames the row.
template <typename Append>
ArrayPtr MapText(const arrow::Array& array, const ColumnErrors& errors, const Append& append) {
  const TextColumn text = FormatText(array);
  std::string bytes;
  if (array.type_id() == arrow::Type::STRING)
    bytes.reserve(As<arrow::StringArray>(array).total_values_length() * 9 / 8);
  std::vector<int32_t> offsets(text.cells.size() + 1);
  Validity validity(text.cells.size());
  for (size_t row = 0; row < text.cells.size(); ++row) {
    try {
      if (IsNull(text.cells[row])) {
        validity.SetNull(row);
      } else {
        append(text.cells[row], bytes);
      }
    } catch (const Error& error) {
      if (!error.blames_rows()) throw;
      errors.errors.push_back({static_cast<int64_t>(row), errors.column, std::string(text.cells[row]),
                               std::string("fails: ") + error.what(), error.hint()});
      bytes.resize(offsets[row]);
    }
    if (std::cmp_greater(bytes.size(), std::numeric_limits<int32_t>::max()))
      throw Error(Code::kFailed, "one batch holds more than 2 GB in one column");
    offsets[row + 1] = static_cast<int32_t>(bytes.size());
  }
  return validity.Finish(arrow::utf8(),
                         {arrow::Buffer::FromVector(std::move(offsets)), arrow::Buffer::FromString(std::move(bytes))});
}

}  // namespace culvert::transforms
