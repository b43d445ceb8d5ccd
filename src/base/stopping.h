#pragma once

#include <stop_token>

#include "base/error.h"

namespace culvert {

/// What work throws that was cancelled. The engine takes it for an interruption, and not for a failure.
inline Error StoppedError() { return {Code::kTransient, "the job was stopped"}; }

inline void ThrowIfStopped(const std::stop_token& cancel) {
  if (cancel.stop_requested()) throw StoppedError();
}

}  // namespace culvert
