#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <stop_token>

namespace culvert {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

/// Sleeps until `deadline`. Returns false, early, once `stop` is requested.
bool SleepUntil(Clock::time_point deadline, const std::stop_token& stop);

/// The pause before try number `failures` + 1: `first`, doubled with each further failure, up to a minute or `first`.
Milliseconds BackOff(Milliseconds first, int failures);

/// Calls `work(worker, item)` for every item below `items`, on at most `workers` threads. After a failure no further
/// item starts, and the first exception is thrown once the running ones have ended.
void ParallelFor(size_t items, size_t workers, const std::function<void(size_t worker, size_t item)>& work);

}  // namespace culvert
