#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace culvert {

enum class RunOutcome {
  kSucceeded,
  kStopped,   ///< A streaming job, cleanly.
  kCutShort,  ///< A batch job was stopped.
  kFailed,
  kRefused,  ///< The job is wrong, and nothing was touched.
};

/// One source table's way into one sink. The counts are those of committed epochs, over all attempts of the run.
struct TableReport {
  std::string source;
  std::string sink;
  std::string guarantee;
  int64_t read = 0;
  int64_t written = 0;
  int64_t filtered = 0;
  int64_t late = 0;  ///< Among the filtered.
  int64_t rejected = 0;
  std::optional<RunOutcome> outcome;  ///< With the error, if the table had a run of its own.
  std::optional<Error> error;
};

// Without its outcome and error, which the history does not keep.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TableReport, source, sink, guarantee, read, written, filtered, late,
                                                rejected)

struct RunReport {
  using Outcome = RunOutcome;

  Outcome outcome = Outcome::kSucceeded;
  std::optional<Error> error;
  std::vector<TableReport> tables;
  std::string rejects_place;  ///< Where the rejected rows are, if any are kept.
  int64_t lag_ms = -1;        ///< As in Progress, at the end.
  bool state_kept = false;    ///< Running the job again will find this run.
  bool is_repeat = false;     ///< The run had finished before, and these are its figures.
};

}  // namespace culvert
