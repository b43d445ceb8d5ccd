#include "cli/rejects.h"

#include <print>
#include <ranges>

#include "base/counted.h"
#include "base/log.h"
#include "replay/replay.h"

namespace culvert::cli {
namespace {

void ShowList(const Plan& plan, const RunOptions& options) {
  int64_t rows = 0;
  replay::List(plan, options, [&](const std::string& place, const Strings& letters) {
    LogInfo("{}: {}", place, CountedRows(std::ssize(letters)));
    for (const auto& letter : letters) std::println("{}", letter);
    rows += std::ssize(letters);
  });
  if (rows == 0) LogInfo("this job has no rejects in {}", options.state_folder);
}

void ShowReplay(const replay::Result& result) {
  constexpr size_t kMostReasons = 20;
  int64_t staying = 0;
  for (const int64_t rows : std::views::values(result.staying)) staying += rows;
  for (const auto& [reason, rows] : result.staying | std::views::take(kMostReasons))
    LogWarning("{} of the rows stay: {}", WithThousands(rows), reason);
  LogInfo("{} replayed, {} dropped since the source has deleted them, {} still in the queue",
          CountedRows(result.replayed), WithThousands(result.outdated), WithThousands(staying));
}

}  // namespace

ExitCode HandleRejects(const std::string& action, const std::vector<JobLoader>& loaders, const Overrides& overrides,
                       RunOptions options, bool overwrites) {
  options.stop = StopOnSignals();
  std::vector<Error> errors;
  const std::vector<Plan> plans = PlanJobs(loaders, overrides, Scrutiny::kOptions, errors);
  if (!errors.empty()) return kBadJob;
  for (const auto& plan : plans) {
    if (action == "list") ShowList(plan, options);
    if (action == "replay") ShowReplay(replay::Replay(plan, options, overwrites));
    if (action == "clear") LogInfo("{} removed from the rejects", CountedRows(replay::Clear(plan, options)));
  }
  return kDone;
}

}  // namespace culvert::cli
