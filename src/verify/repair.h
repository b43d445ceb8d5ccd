#pragma once

#include "verify/pair.h"
#include "verify/pile.h"

namespace culvert::verify {

/// Deletes the rows under `label` that are of the pair's target, and then upserts the others. Doing so twice does no
/// harm. Returns how many rows that was.
int64_t Repair(const Sink& sink, const RunContext& context, const Pair& pair, Pile& rows, size_t label);

}  // namespace culvert::verify
