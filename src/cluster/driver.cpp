#include "cluster/driver.h"

#include "base/installation.h"
#include "base/url.h"
#include "engine/history.h"
#include "engine/stored_format.h"

namespace culvert::cluster {
namespace {

constexpr size_t kMostUnsentMessages = 10'000;

/// Flink has every checkpoint before it is committed, so its state is enough. But a state folder that has the run may
/// know of more, as when the job went on after a savepoint. Returns false if the run has finished since.
bool Restore(const std::string& state, const Plan& plan, RunOptions& options) {
  const std::optional<Json> content = UnsealText("checkpoint", state, "the savepoint");
  if (!content) throw Error(Code::kJob, "the savepoint is damaged", "start from another savepoint");
  const auto saved = content->get<Checkpoint>();
  const JobFolder folder(options.state_folder, plan.identity, JobFolder::Access::kChange, options.stop);
  const StateStore store(folder, "");
  const std::optional<Checkpoint> own = store.Load();
  if (!own && std::ranges::contains(History::Load(folder).finished_on_host, saved.run_id)) return false;
  if (saved.fingerprint != plan.fingerprint)
    throw Error(Code::kJob, "the savepoint is of another job, or its options have changed since", "undo the change");
  if (own && own->run_id != saved.run_id) {
    throw Error(Code::kJob, "the state folder has another run of this job than the savepoint",
                "leave the savepoint out, or give another --state-dir");
  }
  if (!own || own->epoch < saved.epoch) store.Save(saved);
  options.resume = true;
  options.fresh = options.forget = false;
  return true;
}

void RemoveHistory(const std::string& job_place) {
  SharedFolder(job_place).Remove("history");
  std::error_code ignored;  // it stays if it has dead letters
  if (!LooksLikeUrl(job_place)) std::filesystem::remove(job_place, ignored);
}

Mailbox::Outcome OutcomeOf(const std::function<Mailbox::Outcome()>& work) try { return work(); } catch (...) {
  const Error error = CurrentError();
  Log(LogLevel::kError, error.Describe());
  return {.report = RunReport{error.code() == Code::kJob ? RunOutcome::kRefused : RunOutcome::kFailed, error}};
}

}  // namespace

Driver::Driver(const std::string& mailbox, Abilities abilities, std::string restored)
    : abilities_(abilities),
      restored_(std::move(restored)),
      thread_([this, own = Mailbox(mailbox)] { RunSubmitted(own); }) {}

Driver::Driver(Ticket ticket, Abilities abilities)
    : abilities_(abilities), thread_([this, own = std::move(ticket)]() mutable { RunAlone(own); }) {}

Driver::~Driver() {
  stop_.request_stop();
  rounds_.Leave();
}

void Driver::Correspond(const Mailbox& mailbox, bool is_awaited) try {
  std::unique_lock lock(mutex_);
  const std::vector<LogRecord> messages = std::exchange(messages_, {});
  lock.unlock();
  if (is_awaited) mailbox.PostMessages(messages);
  if (mailbox.IsAskedToStop()) stop_.request_stop();
} catch (const std::exception& error) {
  LogDebug("cannot reach the client: {}", error.what());
}

Mailbox::Outcome Driver::RunJob(Ticket& ticket, const std::function<void()>& tend) {
  ConfigureLog(ticket.job.log_level, /*as_json=*/false);
  if (ticket.fits_cluster)
    ticket.job.spec.env.Set("parallelism", ConfigNode::String(std::to_string(std::min<size_t>(abilities_.slots, 256))));
  Plan plan = ticket.job.MakePlan();
  RunOptions options = ticket.options;
  options.stop = stop_.get_token();
  if (!restored_.empty() && !Restore(restored_, plan, options)) {
    LogInfo("the savepoint's run has finished already, so there is nothing to do");
    return {.report = RunReport{.is_repeat = true}};
  }
  ClusterHost host(ticket.job, JoinPath(options.state_folder, plan.identity), abilities_, rounds_);
  options.host = &host;
  Observers observers({ticket.alerts_file, ticket.lineage, Version()}, options.state_folder);
  WatchedRun run(LabelOf(plan), RandomId(), observers);
  Mailbox::Outcome outcome;
  {
    const std::jthread ticker([&](const std::stop_token& done) {
      const int ticks_in_second = LooksLikeUrl(options.state_folder) ? 1 : 10;
      for (int ticks = 1; SleepUntil(Clock::now() + Milliseconds(1000 / ticks_in_second), done); ++ticks) {
        tend();
        if (ticks % ticks_in_second == 0) run.Tick();
      }
    });
    outcome.report = run.Run(plan, options);
  }
  outcome.differs = run.differs();
  observers.Drain();
  if (!outcome.report.state_kept && outcome.report.outcome != RunOutcome::kRefused) host.RemoveTaskFiles();
  return outcome;
}

void Driver::RunSubmitted(const Mailbox& mailbox) {
  const std::function<void(LogRecord)> listener = [this](LogRecord record) {
    const std::scoped_lock lock(mutex_);
    if (messages_.size() < kMostUnsentMessages) messages_.push_back(std::move(record));
  };
  const InLogScope in_scope({.listener = &listener});
  std::optional<Ticket> ticket;
  const Mailbox::Outcome outcome = OutcomeOf([&] {
    // Flink may start a driver again after the job's end.
    if (auto earlier = mailbox.ReadOutcome(); earlier && earlier->report.outcome == RunOutcome::kSucceeded)
      return *earlier;
    ticket = mailbox.ReadTicket();
    mailbox.Begin();
    return RunJob(*ticket, [&, is_awaited = ticket->is_awaited] { Correspond(mailbox, is_awaited); });
  });
  if (ticket) Reply(mailbox, ticket->is_awaited, outcome);
  End(outcome.report);
}

void Driver::Reply(const Mailbox& mailbox, bool is_awaited, const Mailbox::Outcome& outcome) try {
  Correspond(mailbox, is_awaited);
  if (is_awaited) mailbox.Post(outcome);
  // If the host has stopped this driver, it may start another.
  if (!is_awaited && !stop_.stop_requested()) mailbox.Clear();
} catch (const std::exception& error) {
  LogWarning("cannot tell the client of the job's end: {}", error.what());
}

void Driver::RunAlone(Ticket& ticket) {
  const auto run = [&] {
    Mailbox::Outcome outcome = RunJob(ticket, [] {});
    RemoveHistory(JoinPath(ticket.options.state_folder, ticket.job.MakePlan().identity));
    return outcome;
  };
  End(OutcomeOf(run).report);
}

void Driver::End(const RunReport& report) {
  rounds_.Post(
      {report.error ? Request::Kind::kFail : Request::Kind::kSucceed, report.error ? report.error->Describe() : ""});
}

}  // namespace culvert::cluster
