#pragma once

#include "api/verifiable.h"
#include "plan/binding.h"
#include "verify/row_hasher.h"
#include "verify/verify.h"

namespace culvert::verify {

/// A target, and the inputs of a sink that go to it.
struct Pair {
  /// The rows of one input, or the target's.
  struct Side {
    TableSchema table;
    RowHasher hasher;
  };

  size_t sink = 0;
  std::vector<size_t> inputs;  ///< Among the sink's.
  ReadBack target;
  SourceCatalog catalog;
  std::vector<Side> sides;  ///< Those inputs, and last the target. Empty if they cannot be compared.
  TableResult result;

  size_t target_side() const { return inputs.size(); }
  bool has_key() const { return !sides.front().hasher.key.empty(); }
};

std::vector<Pair> MakePairs(const Plan& plan, const Binding& binding, const RunContext& context,
                            const Request& request);

}  // namespace culvert::verify
