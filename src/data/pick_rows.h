#pragma once

#include <algorithm>

#include "data/batch.h"

namespace culvert {

/// The rows at `indexes`, which ascend, with their errors.
inline CheckedBatch PickRows(const CheckedBatch& rows, const std::vector<int64_t>& indexes) {
  if (std::ssize(indexes) == rows.batch.size()) return rows;
  CheckedBatch picked{rows.batch.Take(indexes)};
  for (const auto& error : rows.errors) {
    const auto found = std::ranges::lower_bound(indexes, error.row);
    if (found != indexes.end() && *found == error.row) picked.errors.emplace_back(error).row = found - indexes.begin();
  }
  return picked;
}

}  // namespace culvert
