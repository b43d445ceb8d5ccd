#pragma once

#include "verify/pair.h"

namespace culvert::verify {

/// Gets rows whose `table` is their side of that pair. It is called on many threads at once.
using Visit = std::function<void(size_t pair, const Batch& rows)>;

/// Reads both sides of the pairs that `is_wanted` marks, at the same time. A target that cannot be read gets an error.
void ScanPairs(const Plan& plan, Binding& binding, const RunContext& context, const Path& scratch_folder,
               std::vector<Pair>& pairs, const std::vector<bool>& is_wanted, const Visit& visit);

}  // namespace culvert::verify
