#pragma once

#include <algorithm>
#include <ranges>

#include "api/table_change.h"
#include "base/formatted.h"

namespace culvert::store {

/// Throws if a column has taken a name that another had: renaming the fields of documents could then not be repeated.
inline void RefuseTradedNames(const TableChange& change, const TableSchema& before, const TableSchema& after) {
  for (const auto& name : std::views::keys(change.renamed)) {
    if (!std::ranges::contains(before.columns, name, &Column::name)) continue;
    throw Error(Code::kFailed, Formatted("columns of '{}' have taken each other's names", after.id.ToString()),
                "copy the table again with --resnapshot " + after.id.ToString());
  }
}

}  // namespace culvert::store
