#pragma once

#include <vector>

#include "plan/plan.h"

namespace culvert {

/// When each producer works, for a run that is to deliver some of their rows. What a whole transform or a lookup
/// reads is early: it is read to its end, and kept on disk, before the main part of the run starts.
struct Stages {
  Stages(const Plan& plan, const Union& ends);

  std::vector<bool> is_needed;  ///< These three are by producer.
  std::vector<bool> is_early;
  std::vector<bool> is_kept;
  std::vector<Producer> early_origins;  ///< Sources and whole transforms, in the order in which they are read.
  std::vector<Producer> origins;        ///< Where the main part's rows come from: sources, and kept outputs.

  /// The origin, and the transforms that its rows flow through in the early part or in the main one, in order.
  Union Downstream(const Plan& plan, Producer origin, bool early) const;
};

}  // namespace culvert
