#pragma once

#include "verify/pair.h"
#include "verify/pile.h"

namespace culvert::verify {

/// Finds the rows of one pair that differ, among those in a pile, and adds them to its result.
struct Differ {
  /// Whether a key that differs counts. `at_source` changes when its rows at the source do.
  using Judge = std::function<bool(uint64_t key, uint64_t at_source)>;
  /// Gets the source's rows that the target should have, and the target's rows that it should not.
  using Mend = std::function<void(const Batch& rows)>;

  Pair& pair;
  const Request& request;
  int64_t most_rows_in_memory;
  Judge counts;
  Mend mend;

  /// Too many rows are first dealt into smaller piles by their keys.
  void Run(Pile& pile, size_t label, int depth = 0) const;
};

}  // namespace culvert::verify
