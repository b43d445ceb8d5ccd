#pragma once

#include <algorithm>
#include <cstdint>
#include <stop_token>
#include <string>

namespace culvert {

/// What every plugin may know about the attempt it works in.
struct RunContext {
  std::string run_id;  ///< Random, the same in all attempts of a run; part of every staged name and mark.
  int parallelism = 1;
  int64_t memory_bytes = 0;  ///< The job's budget for rows in flight.
  bool streaming = false;
  bool checkpoints = true;     ///< False if the job can only start again whole.
  bool recovered = false;      ///< An earlier attempt may have written rows past the last checkpoint.
  bool replans = false;        ///< The run has begun, so what its targets hold is its own.
  int64_t max_split_rows = 0;  ///< Under a rate limit, how small splits must be for timely barriers; else 0.
  std::stop_token cancel;      ///< Once requested, blocked calls must return or throw soon.

  /// How many bytes of rows one writer or reader should handle at a time.
  int64_t PieceBytes() const { return std::clamp<int64_t>(memory_bytes / 8 / parallelism, 64 << 10, 8 << 20); }
};

}  // namespace culvert
