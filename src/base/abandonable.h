#pragma once

#include <functional>
#include <future>
#include <stop_token>

#include "base/stopping.h"
#include "base/threads.h"

namespace culvert {

/// Runs `work`, which must own all that it touches and not throw, on a thread that the caller need not wait for.
void StartAbandonable(std::move_only_function<void()> work);

/// Returns whether all such threads have ended within the time. Libraries free their globals when the process exits,
/// which corrupts the heap if one is still inside them, so an exit waits for them a little by itself.
bool AwaitAbandoned(Milliseconds patience);

/// Returns what `work` does, for a library call that cannot be interrupted. It runs on a thread of its own, and is left
/// to end by itself once `cancel` is requested, so it must own all that it touches. None starts after that.
template <typename Work>
auto RunAbandonably(const std::stop_token& cancel, Work work) {
  ThrowIfStopped(cancel);
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  StartAbandonable(std::move(task));
  while (result.wait_for(Milliseconds(50)) != std::future_status::ready) ThrowIfStopped(cancel);
  return result.get();
}

}  // namespace culvert
