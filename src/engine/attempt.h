#pragma once

#include "engine/run.h"
#include "engine/state_store.h"

namespace culvert {

/// One try at a run.
struct Attempt {
  const Plan& plan;
  const StateStore& store;
  Checkpoint& checkpoint;  ///< Kept equal to the saved one.
  Counts& committed;       ///< Kept at the counts of all committed epochs.
  Progress& progress;
  std::stop_token stop;
  bool recovered = false;

  /// Commits what the checkpoint has pending and goes on from it. Returns true if the job has finished, and false if
  /// it was stopped.
  bool Run();
};

}  // namespace culvert
