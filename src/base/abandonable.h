#pragma once

#include <chrono>
#include <future>
#include <stop_token>
#include <thread>

#include "base/stopping.h"

namespace culvert {

/// Returns what `work` does, for a library call that cannot be interrupted. It runs on a thread of its own, and is left
/// to end by itself once `cancel` is requested, so it must own all that it touches. None starts after that.
template <typename Work>
auto RunAbandonably(const std::stop_token& cancel, Work work) {
  ThrowIfStopped(cancel);
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) ThrowIfStopped(cancel);
  return result.get();
}

}  // namespace culvert
