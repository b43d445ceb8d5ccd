#pragma once

#include <string>
#include <vector>

#include "data/cells.h"
#include "data/schema.h"

namespace culvert {

/// A column's values as text. The cells point into `storage` or into the array they came from.
struct TextColumn {
  std::vector<Cell> cells;
  BufferPtr storage;
};

/// The text that ParseColumn reads back to the same values: ISO dates, the shortest exact floats, `\x` and
/// hexadecimal digits for bytes, and JSON for lists, maps and rows.
TextColumn FormatText(const arrow::Array& array);

/// Each value as JSON, `null` included. Decimals keep every digit, bytes are base64, and NaN is a string.
TextColumn FormatJson(const arrow::Array& array, Meaning meaning = Meaning::kPlain);

/// `put(row, out)` writes at most `width` characters and returns their end.
template <typename PutRow>
TextColumn FormatRows(const arrow::Array& array, size_t width, const PutRow& put) {
  TextColumn column{std::vector<Cell>(array.length()), Unwrap(arrow::AllocateBuffer(array.length() * width))};
  char* out = column.storage->mutable_data_as<char>();
  const bool has_nulls = array.null_count() > 0;
  for (int64_t row = 0; row < array.length(); ++row) {
    if (has_nulls && array.IsNull(row)) continue;
    char* end = put(row, out);
    column.cells[row] = {std::exchange(out, end), end};
  }
  return column;
}

/// The same for an array of fixed-width `T`, with `put(value, out)`.
template <typename T, typename PutValue>
TextColumn FormatValues(const arrow::Array& array, size_t width, const PutValue& put) {
  const T* values = array.data()->GetValues<T>(1);
  return FormatRows(array, width, [&](int64_t row, char* out) { return put(values[row], out); });
}

/// Collects a TextColumn from values of unknown length.
class TextColumnBuilder {
 public:
  /// Append the current value to this, then call EndValue.
  std::string& text() { return text_; }
  void EndValue() { ends_.push_back(text_.size()); }
  /// Rows that are NULL in `nulls_from` become NULL cells.
  TextColumn Finish(const arrow::Array* nulls_from);

 private:
  std::string text_;
  std::vector<size_t> ends_;
};

/// Appends each row as a JSON object and a line feed.
void AppendJsonLines(const TableSchema& table, const arrow::RecordBatch& rows, std::string& out);

}  // namespace culvert
