#pragma once

#include "data/schema.h"
#include "transforms/sql/query.h"

namespace culvert::duck {

/// A column of one of a query's inputs.
struct Origin {
  size_t input = 0;
  size_t column = 0;
};

struct Lineage {
  /// For each result column, the input column that it merely repeats. Where that is not sure, it has none.
  std::vector<std::optional<Origin>> origins;
  /// Whether no input row is there twice, and no row is made up.
  bool keeps_rows = true;
};

/// For a query that DuckDB has accepted, with `width` result columns.
Lineage TraceColumns(const Query& query, const std::vector<TableSchema>& inputs, size_t width);

}  // namespace culvert::duck
