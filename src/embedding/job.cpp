#include "embedding/job.h"

#include <arrow/config.h>

#include <csignal>

#include "base/installation.h"
#include "base/log_listeners.h"
#include "base/url.h"
#include "embedding/ends.h"
#include "io/owned_folder.h"
#include "operations/summary.h"
#include "plugins/catalog.h"

namespace culvert::embedding {
namespace {

constexpr size_t kMostMessages = 1000;
/// A host may take its time over each batch.
constexpr std::chrono::days kHostTime{365};

/// A closed socket or a file size limit then fails the call that met it, on this thread and on those it starts.
void BlockSignalsOfFailedWrites() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

/// The loader takes a symbol from the host's libraries before culvert's own.
void RequireOwnArrow() {
  if (arrow::GetBuildInfo().version_major == ARROW_VERSION_MAJOR) return;
  throw Error(Code::kFailed,
              Formatted("this program's Arrow {} takes the place of culvert's", arrow::GetBuildInfo().version_major),
              "load libculvert.so with dlopen and RTLD_DEEPBIND");
}

RunReport Refusal(const std::vector<Error>& errors) {
  const Error all(errors[0].code(), Join(errors, "\n", &Error::Describe));
  return {.outcome = RunOutcome::kRefused, .error = errors.size() == 1 ? errors[0] : all};
}

/// The engine fails a job for a bad row with a code that keeps sinks from searching for it again.
const char* KindForHost(const Error& error) { return error.hint().contains("--max-rejects") ? "data" : KindOf(error); }

/// Of runs that are under way, or over.
Json FiguresOf(const std::deque<WatchedRun>& runs, Clock::time_point start) {
  RowTally rows;
  int64_t estimated = 0;
  int64_t lag_ms = -1;
  for (const WatchedRun& run : runs) {
    const RowTally own = run.progress().monitor.totals().so_far;
    rows = {rows.read + own.read, rows.written + own.written, rows.rejected + own.rejected};
    estimated += run.progress().estimated_rows;
    lag_ms = std::max<int64_t>(lag_ms, run.progress().lag_ms);
  }
  return {{"status", "running"},
          {"seconds", std::chrono::duration<double>(Clock::now() - start).count()},
          {"read", rows.read},
          {"written", rows.written},
          {"rejected", rows.rejected},
          {"estimated_rows", estimated > 0 ? Json(estimated) : Json()},
          {"lag_seconds", lag_ms >= 0 ? Json(static_cast<double>(lag_ms) / 1000) : Json()},
          {"error", nullptr},
          {"error_kind", nullptr},
          {"tables", Json::array()}};
}

}  // namespace

Job::Job(std::string_view request) {
  SettleIn();
  LeaveMessagesToListeners();
  request_ = Request::Parse(request, diagnostics_);
  request_.run.stop = stop_.get_token();
}

Job::~Job() {
  Stop();
  for (const auto& output : std::views::values(outputs_)) output->SetWaiter(nullptr);
  if (thread_.joinable()) return;
  for (const auto& output : std::views::values(outputs_))
    output->End(Error(Code::kFailed, "the job was never started"));
}

bool Job::Feed(const std::string& name, ArrowArrayStream& rows) {
  const std::scoped_lock lock(mutex_);
  return !thread_.joinable() && inputs_.try_emplace(name, rows).second;
}

bool Job::Read(const std::string& name, ArrowArrayStream& out) {
  const std::scoped_lock lock(mutex_);
  if (!outputs_.contains(name)) {
    if (thread_.joinable()) return false;
    outputs_.emplace(name, std::make_shared<Output>(stop_));
  }
  outputs_.at(name)->Export(out);
  return true;
}

std::shared_ptr<Output> Job::OutputCalled(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return outputs_.contains(name) ? outputs_.at(name) : nullptr;
}

bool Job::Start() {
  const std::scoped_lock lock(mutex_);
  if (thread_.joinable()) return false;
  start_ = Clock::now();
  thread_ = std::jthread([this] { Run(); });
  return true;
}

std::optional<RunOutcome> Job::Wait(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  ended_.wait_until(lock, deadline, [&] { return outcome_.has_value(); });
  return outcome_;
}

Json Job::Report() {
  const std::scoped_lock lock(mutex_);
  return outcome_ ? report_ : FiguresOf(runs_, start_);
}

Json Job::TakeMessages() {
  const std::scoped_lock lock(mutex_);
  if (lost_messages_ > 0) {
    messages_.push_front(
        {.time_ms = messages_.front().time_ms,
         .level = LogLevel::kWarning,
         .message = Formatted("{} messages were not fetched in time", std::exchange(lost_messages_, 0))});
  }
  Json list = Json::array();
  for (const LogRecord& record : std::exchange(messages_, {}))
    list.push_back({{"time", IsoTime(record.time_ms)}, {"level", NameOf(record.level)}, {"message", record.message}});
  return list;
}

void Job::Hear(LogRecord record) {
  if (!request_.keeps_messages) {
    const InLogScope unheard(LogScope{});
    Log(record.level, record.message);
    return;
  }
  const std::scoped_lock lock(mutex_);
  messages_.push_back(std::move(record));
  if (messages_.size() <= kMostMessages) return;
  messages_.pop_front();
  ++lost_messages_;
}

std::vector<Plan> Job::MakePlans() {
  std::vector<Plan> plans;
  if (!diagnostics_.errors.empty()) return plans;
  diagnostics_.Try({}, [&] {
    for (const auto& folder : request_.plugin_folders) AddPluginFolder(folder);
    Registry registry = AllPlugins();
    Ends ends(inputs_, outputs_);
    ends.AddTo(registry);
    for (const JobSpec& job : request_.Load(diagnostics_)) {
      Plan& plan = plans.emplace_back(MakePlan(job, registry, diagnostics_));
      // A transform may look at rows before the run, and verifying reads them after it.
      for (Input* input : ends.TakeNamedInputs())
        input->Prepare(plan.settings.streaming, /*keeps=*/!plan.transforms.empty() || plan.settings.verifies);
      if (std::ranges::contains(plan.sinks, "Arrow", &SinkNode::plugin)) plan.settings.checkpoint_timeout = kHostTime;
    }
    if (diagnostics_.errors.empty()) ends.RequireAllNamed();
  });
  for (const Error& warning : diagnostics_.warnings) Log(LogLevel::kWarning, warning.Describe());
  for (const Error& error : diagnostics_.errors) Log(LogLevel::kError, error.Describe());
  return plans;
}

std::vector<RunReport> Job::RunPlans(std::vector<Plan>& plans) {
  std::optional<OwnedFolder> temporary;
  std::string& state = request_.run.state_folder;
  if (request_.needs_no_state) state = temporary.emplace(CreatePrivateFolder()).path();
  if (!LooksLikeUrl(state)) state = std::filesystem::absolute(state);
  Observers& observers = observers_.emplace(Observers::Setup{.version = Version()}, state);
  for (const Plan& plan : plans) {
    const std::scoped_lock lock(mutex_);
    runs_.emplace_back(LabelOf(plan), RandomId(), observers);
  }
  std::vector<RunReport> reports(plans.size());
  {
    const std::jthread ticker([&](const std::stop_token& done) {
      while (SleepUntil(Clock::now() + std::chrono::seconds(1), done)) std::ranges::for_each(runs_, &WatchedRun::Tick);
    });
    ParallelFor(plans.size(), plans.size(),
                [&](size_t /*worker*/, size_t job) { reports[job] = runs_[job].Run(plans[job], request_.run); });
  }
  observers.Drain();
  return reports;
}

/// A run that crashed while it committed is finished from what it had stored, and the rows fed now may be others.
void Job::RequireInputsRead(RunReport& report) const {
  const bool is_same_run = request_.run.resume || request_.run.retire || request_.settings.Find("run.id") != nullptr;
  if (report.outcome > RunOutcome::kStopped || report.is_repeat) return;
  for (const auto& [name, input] : inputs_) {
    if (input.was_read()) continue;
    if (is_same_run || report.outcome == RunOutcome::kStopped) {
      LogWarning("'{}' was not read, since the run had its rows already or has stopped", name);
      continue;
    }
    report.outcome = RunOutcome::kFailed;
    report.error =
        Error(Code::kFailed,
              Formatted("an unfinished run has now been finished with the rows that it had; '{}' was not read", name),
              "if those are other rows, feed them again");
    Log(LogLevel::kError, report.error->Describe());
  }
}

void Job::Run() {
  BlockSignalsOfFailedWrites();
  const std::function<void(LogRecord)> listener = [this](LogRecord record) { Hear(std::move(record)); };
  const InLogScope in_scope({.listener = &listener});
  std::vector<RunReport> reports;
  try {
    RequireOwnArrow();
    std::vector<Plan> plans = MakePlans();
    if (diagnostics_.errors.empty()) reports = RunPlans(plans);
  } catch (...) {
    reports = {RunReport{.outcome = RunOutcome::kFailed, .error = CurrentError()}};
  }
  if (reports.empty()) reports.push_back(Refusal(diagnostics_.errors));
  RunReport worst = *std::ranges::max_element(reports, {}, &RunReport::outcome);
  if (worst.outcome == RunOutcome::kRefused &&
      !std::ranges::all_of(reports, [&](const RunReport& report) { return report.outcome == worst.outcome; }))
    worst.outcome = RunOutcome::kFailed;  // another pipeline has run
  RequireInputsRead(worst);
  for (Input& input : std::views::values(inputs_)) input.Close();
  if (worst.outcome == RunOutcome::kCutShort) worst.error = Error(Code::kFailed, "the job was stopped before its end");

  const std::scoped_lock lock(mutex_);
  report_ = FiguresOf(runs_, start_);
  report_["status"] = StatusName(worst.outcome);
  if (worst.error) report_.update({{"error", worst.error->Describe()}, {"error_kind", KindForHost(*worst.error)}});
  for (const char* count : {"read", "written", "rejected"}) report_[count] = 0;
  for (const RunReport& report : reports) {
    for (const TableReport& table : report.tables) {
      const Json& added = report_["tables"].emplace_back(ToJson(table, report));
      for (const char* count : {"read", "written", "rejected"})
        report_[count] = report_[count].get<int64_t>() + added[count].get<int64_t>();
    }
  }
  outcome_ = worst.outcome;
  for (const auto& output : std::views::values(outputs_)) output->End(worst.error);
  ended_.notify_all();
}

}  // namespace culvert::embedding
