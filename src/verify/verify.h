#pragma once

#include <optional>

#include "io/local_file.h"
#include "plan/plan.h"

namespace culvert::verify {

struct Request {
  Strings ignored_columns;  ///< `*` is allowed.
  size_t most_examples = 100;
  /// How long a change takes to reach the target. A key that differs is looked at again after it.
  std::optional<Milliseconds> lag;
  bool repairs = false;
  bool allows_kept_rows = false;  ///< Extra rows are no difference where the sink leaves older rows alone.
  Path scratch_folder;
  std::stop_token stop;
};

/// What was found of one target.
struct TableResult {
  std::string source;
  std::string sink;
  int64_t source_rows = 0;
  int64_t target_rows = 0;
  int64_t missing = 0;
  int64_t extra = 0;
  int64_t changed = 0;
  int64_t unsettled = 0;  ///< Keys that changed at the source between every two looks.
  int64_t repaired = 0;
  Strings examples;   ///< Of the differences, each as a JSON object.
  std::string error;  ///< Why it could not be compared, or repaired.

  int64_t differences() const { return missing + extra + changed; }
  bool is_right() const { return error.empty() && differences() == 0; }
};

/// Compares what the job's sinks would get with what their targets hold. Endless sources of `plan` are replaced by
/// their current rows. Throws if the job cannot be verified at all.
std::vector<TableResult> Verify(Plan& plan, const Request& request);

}  // namespace culvert::verify
