#pragma once

#include <atomic>

#include "engine/checkpoint.h"
#include "engine/task_setup.h"

namespace culvert {

/// Reads the early sources to their end and runs the whole transforms, keeping what later steps need. It takes no
/// checkpoint and touches no target, so after a crash it is simply run again.
EpochOutput RunEarlyPart(const TaskSetup& setup, std::atomic<int64_t>& rows_read);

/// For a streaming job that resumes: looks at its lookups' sources again, and puts what it finds in the binding.
/// Returns false if the rows that were kept must be used instead.
bool RediscoverLookups(const TaskSetup& setup);

}  // namespace culvert
