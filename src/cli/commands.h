#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/run.h"
#include "job/job_spec.h"

namespace culvert::cli {

enum ExitCode { kDone = 0, kFailed = 1, kBadJob = 2 };

/// Flags that override a job's own settings.
struct Overrides {
  std::string name;
  std::string parallelism;
  std::string memory;
  std::string max_rejects;
};

/// Reads some jobs, recording their mistakes.
using JobLoader = std::function<std::vector<JobSpec>(Diagnostics&)>;

/// Loads and plans jobs, and prints every mistake. `errors` gets the errors, and with `strict` the warnings too.
std::vector<Plan> PlanJobs(const std::vector<JobLoader>& loaders, const Overrides& overrides, bool strict,
                           std::vector<Error>& errors);

ExitCode Run(const std::vector<JobLoader>& loaders, const Overrides& overrides, RunOptions options,
             const std::string& report_file);
ExitCode Check(const std::vector<JobLoader>& loaders, bool strict, bool connect);
ExitCode ShowPreview(const std::vector<JobLoader>& loaders, int64_t rows);
ExitCode ShowPlugins(const std::string& name);

inline ExitCode ExitCodeFor(const Error& error) {
  return error.code() == Code::kJob || error.code() == Code::kAccess ? kBadJob : kFailed;
}
inline const char* GuaranteeName(bool exactly_once) { return exactly_once ? "exactly-once" : "at-least-once"; }

}  // namespace culvert::cli
