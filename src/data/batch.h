#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "data/arrow_support.h"

namespace culvert {

enum class RowKind : uint8_t { kInsert, kUpdateBefore, kUpdateAfter, kDelete };
inline constexpr std::array<std::string_view, 4> kRowKindNames{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"};

/// Rows of one table. Copies share the columns.
struct Batch {
  size_t table = 0;  ///< Index into the tables of the source that read it or the sink that gets it.
  std::shared_ptr<arrow::RecordBatch> rows;
  std::vector<RowKind> kinds;  ///< Per row; empty when all are inserts.
  std::string file;            ///< Where the rows were read, for messages.
  std::vector<int64_t> lines;  ///< Per row, its line in `file`; empty if there are no lines.

  int64_t size() const { return rows->num_rows(); }
  RowKind kind(int64_t row) const { return kinds.empty() ? RowKind::kInsert : kinds[row]; }
  /// Whether the row says that its key is gone; only its key then matters.
  bool removes(int64_t row) const { return kind(row) == RowKind::kDelete || kind(row) == RowKind::kUpdateBefore; }
  /// Memory that the rows take; for a slice, its own part.
  int64_t Bytes() const;

  Batch Slice(int64_t offset, int64_t length) const;
  Batch Take(const std::vector<int64_t>& indexes) const;
};

/// Batches of one table as one, without file and lines.
Batch Concatenate(std::span<const Batch> batches);

/// Why a row could not be read or converted.
struct RowError {
  int64_t row = 0;
  int column = -1;    ///< -1 when the row as a whole is wrong.
  std::string value;  ///< The column's value, or else the row, as the source had it.
  std::string reason;
  std::string hint;
};
using RowErrors = std::vector<RowError>;

/// A batch in which some rows may be bad. Values that could not be stored are NULL in `batch`.
struct CheckedBatch {
  Batch batch;
  RowErrors errors;

  CheckedBatch Slice(int64_t offset, int64_t length) const;
  /// The rows that have no error.
  Batch GoodRows() const;
};

}  // namespace culvert
