#include "engine/attempt.h"

#include "base/fail_point.h"
#include "base/log.h"
#include "engine/commit_task.h"
#include "engine/local_host.h"

namespace culvert {

bool Attempt::Run() {
  using Phase = Checkpoint::Phase;
  const std::stop_source cancel;
  RunContext context = MakeContext(plan, cancel.get_token());
  context.run_id = checkpoint.run_id;
  context.recovered = recovered;
  DeadLetters dead_letters(store.RejectsFolder(checkpoint.run_id), plan.settings.max_rejects,
                           checkpoint.counts.Rejected() + checkpoint.pending.counts.Rejected());
  const TaskSetup setup{plan, checkpoint.binding, context, store.SpoolFolder(), dead_letters};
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
    Counts counts = committer.Commit(checkpoint.pending);
    counts.Add(checkpoint.counts);
    committed = std::move(counts);
  };
  // Outside the host there is no checkpoint to wait for, so a stop interrupts at once.
  const auto interruptibly = [&](const auto& work) {
    const std::stop_callback on_stop(stop, [&] { cancel.request_stop(); });
    work();
  };

  interruptibly([&] {
    if (checkpoint.phase == Phase::kPlanned) {
      committer.Begin();
      FailPoint("run.begun");
      advance(Phase::kRunning, {});
    }
    if (checkpoint.phase == Phase::kFinishing) return;
    commit_pending();
    if (recovered) committer.DiscardUncommitted(checkpoint.pending);
  });
  progress.rows_read = committed.Total(Counts::kRead);

  if (checkpoint.phase == Phase::kRunning) {
    RunOnLocalHost(setup, checkpoint.positions, {cancel, stop, progress.rows_read, [&](CompletedEpoch epoch) {
                                                   FailPoint("checkpoint.before_save");
                                                   ++checkpoint.epoch;
                                                   checkpoint.positions = std::move(epoch.cut.positions);
                                                   advance(epoch.cut.all_read ? Phase::kAllRead : Phase::kRunning,
                                                           std::move(epoch.output));
                                                   FailPoint("checkpoint.saved_before_commit");
                                                   commit_pending();
                                                   FailPoint("commit.done");
                                                   LogDebug("checkpoint {} is committed: {} rows read",
                                                            checkpoint.epoch, committed.Total(Counts::kRead));
                                                 }});
    if (checkpoint.phase == Phase::kRunning) return false;
  }

  if (checkpoint.phase == Phase::kAllRead) advance(Phase::kFinishing, {});
  FailPoint("finish.before");
  interruptibly([&] { committer.Finish(committed); });
  FailPoint("finish.done");
  return true;
}

}  // namespace culvert
