#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cluster/submission.h"
#include "operations/access.h"
#include "operations/metrics.h"
#include "operations/summary.h"

namespace culvert::cli {
namespace {

using Outcome = RunReport::Outcome;

Json ErrorJson(const std::optional<Error>& error) { return error ? Json(error->Describe()) : Json(); }

void WriteReport(const std::vector<RunReport>& reports, double seconds, const std::string& file) {
  const RunReport& worst = *std::ranges::max_element(reports, {}, &RunReport::outcome);
  Json tables = Json::array();
  for (const auto& report : reports) {
    for (const auto& table : report.tables) tables.push_back(ToJson(table, report));
  }
  std::ofstream out(file);
  out << DumpLossy({{"status", StatusName(worst.outcome)},
                    {"error", ErrorJson(worst.error)},
                    {"seconds", seconds},
                    {"tables", tables}},
                   2)
      << '\n';
  if (!out.flush()) ThrowFileError("write", file);
}

void LogWayOn(const RunReport& report) {
  if (report.is_repeat || report.outcome == Outcome::kSucceeded) return;
  if (report.state_kept) {
    LogInfo("{}; run the same command again to go on, or add --fresh to start anew", StatusName(report.outcome));
  } else if (!report.error) {
    LogInfo("stopped before any row was committed");
  }
}

void RequireFolderOf(const std::string& file, const char* what) {
  if (file.empty() || std::filesystem::is_directory(std::filesystem::absolute(file).parent_path())) return;
  throw Error(Code::kJob, Formatted("the folder for the {} '{}' does not exist", what, file));
}

/// The runs of one command, and their metrics.
class Runs {
 public:
  Runs(std::vector<Plan>& plans, const RunOptions& options, const Outlets& outlets)
      : plans_(plans),
        options_(options),
        outlets_(outlets),
        observers_(outlets.observers, options.state_folder),
        ends_(plans.size()) {
    for (const auto& plan : plans) runs_.emplace_back(LabelOf(plan), RandomId(), observers_);
    if (outlets.metrics_address.empty()) return;
    const ListenAddress address = ListenAddress::Parse(outlets.metrics_address);
    listener_.emplace(HttpServer::Setup{
        .address = address,
        .max_body_bytes = 1,
        .max_connections = 16,
        .admit = [access = Access(address)](const auto& request) { return access.Refusal(request, /*is_open=*/false); },
        .answer =
            [this](const auto& request) {
              return request.path == "/metrics" ? Metrics(/*with_process=*/true).AsReply()
                                                : HttpServer::Reply::Refusal(404, "there is only /metrics");
            }});
    LogInfo("metrics are at http://{}/metrics", listener_->address().ToString());
  }

  std::vector<RunReport> RunAll() {
    std::vector<RunReport> reports(plans_.size());
    std::vector<const Progress*> progress;
    progress.reserve(runs_.size());
    for (const auto& run : runs_) progress.push_back(&run.progress());
    {
      const std::jthread display = ShowProgress(progress);
      const std::jthread ticker([this](const std::stop_token& done) { Tick(done); });
      ParallelFor(plans_.size(), plans_.size(), [&](size_t /*worker*/, size_t job) {
        const InLogScope in_scope({.job = runs_[job].job().name, .names_job_in_text = plans_.size() > 1});
        reports[job] = runs_[job].Run(plans_[job], options_);
        LogWayOn(reports[job]);
        ends_[job] = reports[job].error ? "FAILED"
                                        : (reports[job].outcome == Outcome::kSucceeded ? "FINISHED" : "SAVEPOINT_DONE");
      });
    }
    WriteMetrics();
    observers_.Drain();
    return reports;
  }

  bool differs() const { return std::ranges::any_of(runs_, &WatchedRun::differs); }

 private:
  void Tick(const std::stop_token& done) {
    constexpr int kTicksPerFile = 10;
    for (int ticks = 1; SleepUntil(Clock::now() + std::chrono::seconds(1), done); ++ticks) {
      for (auto& run : runs_) run.Tick();
      if (ticks % kTicksPerFile == 0) WriteMetrics();
    }
  }

  MetricsPage Metrics(bool with_process) const {
    MetricsPage page;
    for (size_t job = 0; job < runs_.size(); ++job) {
      const std::string status = ends_[job] != nullptr ? ends_[job].load() : "RUNNING";
      page.AddRun(runs_[job]);
      page.AddStatus(runs_[job].job(), status, status == "FINISHED" ? NowMs() : 0);
    }
    if (with_process) page.AddProcess();
    return page;
  }

  /// The collector has process metrics of its own, under the same names.
  void WriteMetrics() const try {
    if (!outlets_.metrics_file.empty())
      WriteFileAtomically(std::filesystem::absolute(outlets_.metrics_file), Metrics(/*with_process=*/false).Text());
  } catch (const Error& error) {
    Log(LogLevel::kWarning, error.Describe());
  }

  std::vector<Plan>& plans_;
  const RunOptions& options_;
  const Outlets& outlets_;
  Observers observers_;
  std::deque<WatchedRun> runs_;
  std::vector<std::atomic<const char*>> ends_;  ///< The statuses of those that have ended.
  std::optional<HttpServer> listener_;
};

/// Each job is one of the cluster's. `differs` is set if some target was verified, and is wrong.
std::vector<RunReport> SubmitAll(const std::vector<JobSpec>& jobs, const std::vector<Plan>& plans,
                                 const RunOptions& options, const Outlets& outlets, bool& differs) {
  std::vector<cluster::Mailbox::Outcome> outcomes(plans.size());
  ParallelFor(plans.size(), plans.size(), [&](size_t /*worker*/, size_t job) {
    const InLogScope in_scope({.job = LabelOf(plans[job]).name, .names_job_in_text = plans.size() > 1});
    cluster::Ticket ticket;
    ticket.job.spec = jobs[job];
    ticket.job.log_level = outlets.log_level;
    ticket.options = options;
    ticket.alerts_file = outlets.observers.alerts_file;
    ticket.lineage = outlets.observers.lineage;
    outcomes[job] = cluster::Submit(outlets.engine, std::move(ticket), plans[job]);
    LogWayOn(outcomes[job].report);
  });
  differs = std::ranges::any_of(outcomes, &cluster::Mailbox::Outcome::differs);
  return {std::from_range, outcomes | std::views::transform(&cluster::Mailbox::Outcome::report)};
}

/// Under cron, an expired Vault token is a failure like any other.
void AlertOfMistake(const std::vector<Plan>& plans, const Error& error, const RunOptions& options,
                    const Outlets& outlets) {
  Observers observers(outlets.observers, options.state_folder);
  const JobLabel job = plans.empty() ? JobLabel{.name = Path(error.where().file).filename()} : LabelOf(plans.front());
  WatchedRun(job, RandomId(), observers).Refuse(error);
  observers.Drain();
}

}  // namespace

ExitCode Run(const std::vector<JobLoader>& loaders, const Overrides& overrides, RunOptions options,
             const Outlets& outlets) {
  const Clock::time_point start = Clock::now();
  options.stop = StopOnSignals();
  RequireFolderOf(outlets.report_file, "report");
  RequireFolderOf(outlets.metrics_file, "metrics");
  std::vector<Error> errors;
  if (!outlets.engine.is_local() && !(outlets.metrics_file + outlets.metrics_address).empty())
    throw Error(Code::kJob, "--metrics-listen and --metrics-file are for a local run",
                "a cluster has metrics of its own");
  std::vector<JobSpec> jobs;
  std::vector<Plan> plans = PlanJobs(loaders, overrides, Scrutiny::kOptions, errors, /*may_connect=*/true, &jobs);
  std::vector<RunReport> reports;
  bool differs = false;
  if (errors.empty() && !outlets.engine.is_local()) {
    reports = SubmitAll(jobs, plans, options, outlets, differs);
  } else if (errors.empty()) {
    Runs runs(plans, options, outlets);
    reports = runs.RunAll();
    differs = runs.differs();
  } else {
    reports = {{.outcome = Outcome::kRefused, .error = errors.front()}};
    AlertOfMistake(plans, errors.front(), options, outlets);
  }
  if (!outlets.report_file.empty())
    WriteReport(reports, std::chrono::duration<double>(Clock::now() - start).count(), outlets.report_file);
  if (std::ranges::all_of(reports, [](const RunReport& report) { return report.outcome == Outcome::kRefused; }))
    return kBadJob;
  if (differs) return kDifferent;
  return std::ranges::all_of(reports, [](const RunReport& report) { return report.outcome <= Outcome::kStopped; })
             ? kDone
             : kFailed;
}

}  // namespace culvert::cli
