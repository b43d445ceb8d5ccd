#pragma once

#include "engine/checkpoint.h"

namespace culvert {

/// Asks the sources what has changed about their tables, binds the transforms again and has the sinks follow. All of
/// `checkpoint` must be committed, and no task running. Returns whether it changed `checkpoint`, which must then be
/// saved before any task starts; if that does not happen, this is safe to repeat.
bool ReviseTables(const Plan& plan, const RunContext& context, const Strings& resnapshot, Checkpoint& checkpoint);

}  // namespace culvert
