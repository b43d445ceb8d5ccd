#pragma once

#include "data/batch.h"

namespace culvert::file {

/// Widens a file's rows to `schema`. `constants` has an array for each column that the file's place gives, and null
/// for each that the rows have, in their order. Errors follow their columns.
inline void InsertColumns(const std::shared_ptr<arrow::Schema>& schema, arrow::ArrayVector constants,
                          CheckedBatch& rows) {
  std::vector<int> places;
  for (int column = 0; column < std::ssize(constants); ++column) {
    if (constants[column] != nullptr) continue;
    constants[column] = rows.batch.rows->columns()[places.size()];
    places.push_back(column);
  }
  for (RowError& error : rows.errors) {
    if (error.column >= 0) error.column = places[error.column];
  }
  rows.batch.rows = arrow::RecordBatch::Make(schema, rows.batch.size(), std::move(constants));
}

}  // namespace culvert::file
