#pragma once

#include <vector>

#include "data/batch.h"
#include "data/format_column.h"

namespace culvert {

/// Per row, bytes that are equal exactly when the keys are.
TextColumn EncodeKeys(const Batch& batch, const std::vector<size_t>& key);

/// Deals rows into `parts` batches, some perhaps empty, so that rows with one key stay together and in order.
std::vector<Batch> PartitionByKey(const Batch& batch, const std::vector<size_t>& key, size_t parts);

/// The outcome of a run of changes: each key appears once, in one of the two.
struct NetChanges {
  Batch removed;
  Batch upserted;
};

NetChanges ReduceByKey(const Batch& batch, const std::vector<size_t>& key);

}  // namespace culvert
