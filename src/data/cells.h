// Every decoder first cuts its input into cells, then turns each column's cells into an array in one tight loop.
#pragma once

#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

#include <cstring>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/batch.h"

namespace culvert {

/// One value's bytes, in memory that the decoder keeps alive. A default-constructed cell is NULL.
using Cell = std::string_view;
using Cells = std::span<const Cell>;
/// Owns the bytes of cells that had to be rewritten. Adding to it moves nothing.
using CellStore = std::deque<std::string>;

constexpr bool IsNull(Cell cell) { return cell.data() == nullptr; }

/// Why a value cannot be stored, as static text that follows the value in a sentence; nullptr if it can.
using Problem = const char*;

/// Where the errors of one column go.
struct ColumnErrors {
  RowErrors& errors;
  int column;
  std::string_view hint = {};

  void Add(int64_t row, std::string_view value, std::string reason) const {
    errors.push_back({row, column, std::string(value), std::move(reason), std::string(hint)});
  }
};

/// A validity bitmap that costs nothing until the first NULL.
class Validity {
 public:
  explicit Validity(size_t rows) : rows_(rows) {}

  void SetNull(size_t row) {
    if (bitmap_ == nullptr) Allocate();
    arrow::bit_util::ClearBit(bitmap_->mutable_data(), row);
    ++nulls_;
  }

  ArrayPtr Finish(TypePtr type, arrow::BufferVector buffers, arrow::ArrayDataVector children = {}) const;

 private:
  void Allocate();

  size_t rows_;
  int64_t nulls_ = 0;
  BufferPtr bitmap_;
};

/// Builds an array of fixed-width `T`. `decode(cell, row, out)` stores a value, or returns false to make it NULL.
template <typename T, typename Decode>
ArrayPtr BuildFixed(const TypePtr& type, Cells cells, const Decode& decode) {
  BufferPtr buffer = Unwrap(arrow::AllocateBuffer(cells.size() * sizeof(T)));
  T* values = buffer->mutable_data_as<T>();
  Validity validity(cells.size());
  for (size_t row = 0; row < cells.size(); ++row) {
    if (IsNull(cells[row]) || !decode(cells[row], row, values[row])) [[unlikely]] {
      values[row] = T{};
      validity.SetNull(row);
    }
  }
  return validity.Finish(type, {std::move(buffer)});
}

/// The boolean array for a uint8 array of zeros and ones.
ArrayPtr PackBooleans(const arrow::Array& bytes);

/// Builds a binary or utf8 array from the cells' bytes. For utf8, a cell that is not UTF-8 is an error.
ArrayPtr BuildBytes(const TypePtr& type, Cells cells, const ColumnErrors& errors);

/// The values of a binary or utf8 array, which must outlive them.
std::vector<Cell> CellsOf(const arrow::Array& array);

}  // namespace culvert
