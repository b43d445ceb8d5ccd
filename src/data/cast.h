#pragma once

#include <vector>

#include "data/cells.h"
#include "data/schema.h"

namespace culvert {

/// Converts an array to the column's type and checks its length and fraction digits. A value that would change
/// becomes an error. Wall-clock times and instants convert into each other as UTC.
ArrayPtr CastColumn(const ArrayPtr& array, const Column& target, const ColumnErrors& errors);

/// Converts batches of a source table into the columns of a target table.
class BatchCaster {
 public:
  /// `sources` has, for each column of `target`, the index of the source column that fills it.
  BatchCaster(TableSchema target, std::vector<size_t> sources);

  /// Errors name the source's columns. NULL in a column that is not nullable is one, except in a row that removes.
  CheckedBatch Cast(const Batch& batch) const;

 private:
  TableSchema target_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<size_t> sources_;
};

}  // namespace culvert
