#include "engine/attempt.h"

#include <thread>

#include "base/fail_point.h"
#include "base/log.h"
#include "base/stopping.h"
#include "engine/commit_task.h"
#include "engine/revision.h"

namespace culvert {
namespace {

constexpr std::chrono::seconds kLastCheckpointTime{15};

/// Cancels `work`, and throws, if it goes on for too long after a stop, as it would while a server is silent.
void WithPatience(const std::stop_token& stop, const std::stop_source& cancel, const std::function<void()>& work) {
  bool gave_up = false;
  {
    const std::jthread watch([&](const std::stop_token& done) {
      std::stop_source either;
      const std::stop_callback on_stop(stop, [&] { either.request_stop(); });
      const std::stop_callback on_done(done, [&] { either.request_stop(); });
      while (!either.stop_requested()) SleepUntil(Clock::now() + std::chrono::hours(1), either.get_token());
      gave_up = SleepUntil(Clock::now() + kLastCheckpointTime, done);
      if (gave_up) cancel.request_stop();
    });
    work();
  }
  if (!gave_up) return;
  LogWarning("the last checkpoint took over {} s, so the job stops without it", kLastCheckpointTime.count());
  throw StoppedError();
}

}  // namespace

Attempt::Result Attempt::Run() {
  using Phase = Checkpoint::Phase;
  const std::stop_source cancel;
  RunContext context = MakeContext(plan, cancel.get_token());
  context.run_id = checkpoint.run_id;
  context.recovered = recovered;
  DeadLetters dead_letters(store.RejectsFolder(checkpoint.run_id), plan.settings,
                           checkpoint.counts.Rejected() + checkpoint.pending.counts.Rejected(),
                           [&] { store.job().Share(); });
  const Stages stages(plan, plan.SinkInputs());
  KeptRows kept(store.KeptFolder());
  const TaskSetup setup{plan, checkpoint.binding,     context,          store.SpoolFolder(), dead_letters, stages,
                        kept, /*is_rehearsal=*/false, &progress.monitor};
  host.Begin(setup, store);
  CommitTask committer(setup);

  // Saves the next checkpoint; the one before it is committed, so its spool can go.
  const auto advance = [&](Phase phase, EpochOutput output) {
    const EpochOutput done = std::exchange(checkpoint.pending, std::move(output));
    checkpoint.phase = phase;
    checkpoint.counts = committed;
    store.Save(checkpoint);
    committer.Release(done);
  };
  const auto commit_pending = [&] {
    host.BeforeCommit(setup, checkpoint);
    Counts counts = committer.Commit(checkpoint.pending);
    counts.Add(checkpoint.counts);
    committed = std::move(counts);
    progress.monitor.Commit(plan, checkpoint.binding, committed);
    on_commit(checkpoint);
  };
  // Outside the host there is no checkpoint to wait for, so a stop interrupts at once.
  const auto interruptibly = [&](const auto& work) {
    const std::stop_callback on_stop(stop, [&] { cancel.request_stop(); });
    work();
  };

  interruptibly([&] {
    const bool is_new = checkpoint.phase == Phase::kPlanned;
    if (is_new) {
      EpochOutput early = host.RunEarlyPart(setup, progress.rows_read);
      committer.Begin();
      FailPoint("run.begun");
      advance(Phase::kRunning, std::move(early));
    }
    if (checkpoint.phase == Phase::kFinishing) return;
    commit_pending();
    if (recovered) committer.DiscardUncommitted(checkpoint.pending);
    if (is_new || checkpoint.phase != Phase::kRunning || stages.early_origins.empty()) return;
    if (!RediscoverLookups(setup)) {
      kept.Load();
      return;
    }
    advance(Phase::kRunning, host.RunEarlyPart(setup, progress.rows_read));
    commit_pending();
  });
  progress.rows_read = committed.Total(Counts::kRead);

  if (checkpoint.phase == Phase::kRunning && retires) checkpoint.phase = Phase::kAllRead;
  if (checkpoint.phase == Phase::kRunning) {
    bool revises = false;
    if (!is_revised) interruptibly([&] { revises = ReviseTables(plan, context, resnapshot, checkpoint); });
    if (revises) {
      advance(Phase::kRunning, {});
      FailPoint("revision.saved");
      return Result::kRevised;
    }
    const auto on_epoch = [&](CompletedEpoch epoch) {
      revises = epoch.cut.revises;
      FailPoint("checkpoint.before_save");
      ++checkpoint.epoch;
      checkpoint.positions = std::move(epoch.cut.positions);
      checkpoint.states = std::exchange(epoch.output.states, {});
      advance(epoch.cut.all_read ? Phase::kAllRead : Phase::kRunning, std::move(epoch.output));
      FailPoint("checkpoint.saved_before_commit");
      commit_pending();
      FailPoint("commit.done");
      progress.monitor.Checkpointed(checkpoint.epoch, Clock::now() - epoch.cut_time);
      LogDebug("checkpoint {} is committed: {} rows read", checkpoint.epoch, committed.Total(Counts::kRead));
    };
    WithPatience(stop, cancel, [&] {
      host.RunMainPart(setup, checkpoint, {cancel, stop, progress.rows_read, progress.lag_ms, on_epoch});
    });
    if (checkpoint.phase == Phase::kRunning && revises) return Result::kPaused;
    if (checkpoint.phase == Phase::kRunning) {
      // So that the last epoch's dead letters can be replayed.
      if (committed.Rejected() > checkpoint.counts.Rejected()) advance(Phase::kRunning, {});
      return Result::kStopped;
    }
  }

  if (checkpoint.phase == Phase::kAllRead) advance(Phase::kFinishing, {});
  FailPoint("finish.before");
  interruptibly([&] { committer.Finish(committed); });
  FailPoint("finish.done");
  return Result::kFinished;
}

}  // namespace culvert
