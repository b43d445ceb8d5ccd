#include "engine/local_host.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <thread>

#include "api/awaited_reader.h"
#include "api/bulk_sink.h"
#include "base/formatted.h"
#include "engine/inbox.h"
#include "engine/probe.h"
#include "engine/read_task.h"
#include "engine/routing.h"
#include "engine/transform_task.h"
#include "engine/write_task.h"

namespace culvert {
namespace {

/// Marked rows reach their target only after their epoch, so those epochs are short; other epochs set file sizes.
constexpr int64_t kSpooledEpochBytes = 64 << 20;
constexpr int64_t kEpochBytes = 1 << 30;

class LocalHost {
 public:
  LocalHost(const TaskSetup& setup, const Checkpoint& checkpoint, HostControls controls)
      : setup_(setup),
        controls_(std::move(controls)),
        states_(checkpoint.states),
        // Where no barrier can fall inside a split, inboxes keep the order split by split.
        origins_(MainOrigins(setup, /*keeps_split_order=*/!setup.context.checkpoints, readers_)),
        board_(setup, origins_, checkpoint.positions, TotalReaders(), EpochBytes()) {
    for (size_t sink = 0; sink < setup.plan.sinks.size(); ++sink) AddSink(sink);
  }

  void Run() {
    {
      std::vector<std::jthread> threads;
      Guard([&] {
        StartTasks(threads);
        if (!Coordinate()) controls_.cancel.request_stop();
      });
    }
    if (setup_.monitor != nullptr) setup_.monitor->EmptyQueues();
    if (failure_) throw Error(*failure_);
  }

 private:
  struct SinkSide {
    std::vector<TableSchema> inputs;
    std::deque<Inbox> inboxes;  ///< By writer.
  };

  /// A reader's lane into each writer of one sink.
  struct Outlet {
    size_t sink;
    size_t lane;
  };

  bool Feeds(size_t origin, size_t sink) const { return culvert::Feeds(setup_, origins_[origin].producer, sink); }

  size_t TotalReaders() const { return std::reduce(readers_.begin(), readers_.end()); }

  int64_t EpochBytes() const {
    if (!Spools(setup_.binding)) return kEpochBytes;
    int64_t bytes = kSpooledEpochBytes;
    for (size_t sink = 0; sink < setup_.plan.sinks.size(); ++sink) {  // or a barrier would cut its pieces short
      const RunContext context = SinkContext(setup_.plan, sink, setup_.context);
      bytes = std::max(bytes, 4 * context.parallelism * PieceBytesFor(*setup_.plan.sinks[sink].sink, context));
    }
    return bytes;
  }

  void AddSink(size_t sink) {
    const SinkNode& node = setup_.plan.sinks[sink];
    const SinkPlan& plan = setup_.binding.sinks[sink];
    size_t lanes = 0;
    for (size_t origin = 0; origin < origins_.size(); ++origin) lanes += Feeds(origin, sink) ? readers_[origin] : 0;
    const size_t writers = CountWriters(setup_, sink);
    // Longer queues only fill up in front of a slow target, and make no job faster.
    const Inbox::Limits limits{setup_.context.memory_bytes / 16 / static_cast<int64_t>(std::max(lanes, writers)),
                               setup_.plan.settings.queue_rows};
    SinkSide& side = sinks_.emplace_back(SinkInputs(setup_.plan, node, setup_.binding));
    for (size_t writer = 0; writer < writers; ++writer) {
      side.inboxes.emplace_back(lanes, limits, !setup_.context.checkpoints && NeedsOrder(plan), setup_.context.cancel);
    }
  }

  void StartTasks(std::vector<std::jthread>& threads) {
    std::vector<size_t> next_lane(sinks_.size());
    for (size_t origin = 0; origin < readers_.size(); ++origin) {
      for (size_t reader = 0; reader < readers_[origin]; ++reader) {
        std::vector<Outlet> outlets;
        for (size_t sink = 0; sink < sinks_.size(); ++sink) {
          if (Feeds(origin, sink)) outlets.push_back({sink, next_lane[sink]++});
        }
        threads.emplace_back([this, origin, outlets] { Guard([&] { Read(origin, outlets); }); });
      }
    }
    for (size_t sink = 0; sink < sinks_.size(); ++sink) {
      for (auto& inbox : sinks_[sink].inboxes)
        threads.emplace_back([this, sink, &inbox] { Guard([&] { Write(sink, inbox); }); });
    }
    tasks_ = threads.size();
  }

  /// Keeps the first failure and cancels the attempt. Later ones are its consequences.
  template <typename Work>
  void Guard(const Work& work) {
    const InLogScope in_scope(log_scope_);
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_ && !controls_.cancel.stop_requested()) failure_ = CurrentError();
    }
    if (const std::scoped_lock lock(mutex_); !failure_) return;
    controls_.cancel.request_stop();
  }

  template <typename Visit>
  void ForEachInbox(const std::vector<Outlet>& outlets, const Visit& visit) {
    for (const auto& outlet : outlets) {
      for (auto& inbox : sinks_[outlet.sink].inboxes) visit(inbox, outlet.lane);
    }
  }

  void Send(const Batch& batch, const Outlet& outlet) {
    auto& inboxes = sinks_[outlet.sink].inboxes;
    const Target& target = setup_.binding.sinks[outlet.sink].targets[batch.table];
    const Probe probe = Probe::OfSink(setup_, outlet.sink);
    Route(batch, target, outlet.lane, inboxes.size(), [&](size_t writer, Batch rows) {
      probe.Queue(rows, /*is_added=*/true);
      const Probe::Span blocked = probe.Blocked();
      inboxes[writer].Push(outlet.lane, std::move(rows));
    });
  }

  void Deliver(Producer producer, const Batch& batch, const std::vector<Outlet>& outlets) {
    for (const auto& outlet : outlets) {
      if (std::ranges::contains(setup_.plan.sinks[outlet.sink].inputs, producer)) Send(batch, outlet);
    }
  }

  void EndSplit(const std::vector<Outlet>& outlets) {
    ForEachInbox(outlets, [](Inbox& inbox, size_t lane) {
      if (inbox.by_split()) inbox.Push(lane, Inbox::SplitEnd{});
    });
  }

  /// Steps a task that has a split. Returns whether the split has ended.
  bool StepReader(ReadTask& task, TransformTask& transforms, bool is_kept) {
    const auto step = task.Step(Clock::now() + kStepTime);
    if (const auto* batch = std::get_if<Batch>(&step); batch != nullptr && batch->size() > 0) {
      if (!is_kept) controls_.rows_read += batch->size();
      board_.AddBytes(batch->Bytes());
      transforms.Push(*batch);
    }
    if (task.log() != nullptr) controls_.lag_ms = task.log()->lag().count();
    const auto* awaited = dynamic_cast<const AwaitedReader*>(task.log());
    if (awaited != nullptr && awaited->wants_checkpoint()) board_.AddBytes(EpochBytes());  // a full epoch is cut
    return std::holds_alternative<End>(step);
  }

  /// Tells a log of the position that it gave at its last barrier, if that checkpoint is durable by now.
  void ConfirmIfDurable(ReadTask& task, std::deque<std::pair<int64_t, Json>>& unconfirmed, bool wait) {
    if (task.log() == nullptr) unconfirmed.clear();  // its split has ended
    if (unconfirmed.empty()) return;
    std::unique_lock lock(mutex_);
    if (wait) changed_.wait(lock, setup_.context.cancel, [&] { return durable_epochs_ >= unconfirmed.back().first; });
    const int64_t durable = durable_epochs_;
    lock.unlock();
    for (; !unconfirmed.empty() && unconfirmed.front().first <= durable; unconfirmed.pop_front())
      task.log()->Confirm(unconfirmed.front().second);
  }

  void Read(size_t origin, const std::vector<Outlet>& outlets) {
    ReadTask task(setup_, origins_[origin]);
    TransformTask transforms(
        setup_, origins_[origin].producer, /*early=*/false, states_,
        [&](Producer producer, const TransformCall& rows) { Deliver(producer, rows.batch, outlets); });
    const auto announce = [&] {
      ForEachInbox(outlets, [](Inbox& inbox, size_t lane) {
        if (inbox.by_split()) inbox.Expect(lane);
      });
    };
    Split::Kind kind{};
    bool has_ended = false;
    bool is_paused = false;
    std::deque<std::pair<int64_t, Json>> unconfirmed;  // positions in a log, by barrier
    for (int64_t barriers = 0; !controls_.cancel.stop_requested();) {
      ConfirmIfDurable(task, unconfirmed, /*wait=*/false);
      if (board_.cuts() > barriers && task.CanSnapshot()) {
        ++barriers;
        const Barrier barrier{board_.has_ended()};
        ForEachInbox(outlets, [&](Inbox& inbox, size_t lane) { inbox.Push(lane, barrier); });
        ReadTask::Snapshot snapshot = task.TakeSnapshot();
        snapshot.output.Add(transforms.TakeSnapshot());
        Acknowledge(snapshot.output, origin, snapshot.unfinished);
        if (snapshot.unfinished && task.log() != nullptr) unconfirmed.emplace_back(barriers, snapshot.unfinished->spec);
        if (!barrier.is_last) continue;
        ConfirmIfDurable(task, unconfirmed, /*wait=*/true);
        return;
      }
      if (task.pause() != Pause::kNone) {
        if (!std::exchange(is_paused, true)) board_.Paused(task.pause());
        board_.AwaitBarrier(barriers, Clock::now() + kStepTime);
      } else if (task.has_split()) {
        if (!StepReader(task, transforms, origins_[origin].is_kept)) continue;
        EndSplit(outlets);
        board_.SplitEnded(kind);
      } else if (has_ended) {
        board_.AwaitBarrier(barriers, Clock::now() + std::chrono::seconds(1));
      } else if (auto next = board_.Take(origin, barriers, announce); auto* split = std::get_if<Split>(&next)) {
        kind = split->kind;
        task.AddSplit(std::move(*split));
      } else if (std::holds_alternative<End>(next)) {
        has_ended = true;
        task.Rest();
        transforms.Flush();
        EndSplit(outlets);
      } else {
        board_.AwaitBarrier(barriers, Clock::now() + kStepTime);
      }
    }
  }

  void Write(size_t sink, Inbox& inbox) {
    WriteTask task(setup_, sink, sinks_[sink].inputs);
    std::optional<Clock::time_point> flush_due;
    while (const auto message = inbox.Pop()) {
      if (const auto* batch = std::get_if<Batch>(&*message)) {
        Probe::OfSink(setup_, sink).Queue(*batch, /*is_added=*/false);
        task.Push(*batch);
        if (!setup_.context.streaming) continue;
        if (!flush_due) flush_due = Clock::now() + kLinger;
        if (inbox.Await(*flush_due) || setup_.context.cancel.stop_requested()) continue;
        task.Flush();
        flush_due.reset();
        continue;
      }
      Acknowledge(task.TakeSnapshot(), 0, std::nullopt);
      if (std::get<Barrier>(*message).is_last) return;
    }
  }

  void Acknowledge(const EpochOutput& output, size_t origin, const std::optional<Split>& unfinished) {
    const std::scoped_lock lock(mutex_);
    output_.Add(output);
    if (unfinished) unfinished_.emplace_back(origin, *unfinished);
    ++acknowledged_;
    changed_.notify_all();
  }

  /// Returns whether the tasks have been told to end by a last barrier.
  bool Coordinate() {
    const Settings& settings = setup_.plan.settings;
    Clock::time_point due = Clock::now() + settings.checkpoint_interval;
    while (auto cut = board_.AwaitCut(due, controls_.stop)) {
      const Clock::time_point cut_time = Clock::now();
      due = cut_time + settings.checkpoint_interval;
      std::unique_lock lock(mutex_);
      for (int64_t rows = controls_.rows_read; !changed_.wait_for(
               lock, setup_.context.cancel, settings.checkpoint_timeout, [&] { return acknowledged_ == tasks_; });) {
        if (std::exchange(rows, controls_.rows_read) != controls_.rows_read) continue;  // a long transaction is passing
        throw Error(Code::kTransient,
                    Formatted("a checkpoint took longer than {} ms", settings.checkpoint_timeout.count()),
                    "look for a lock on the target, or raise checkpoint.timeout");
      }
      acknowledged_ = 0;
      for (auto& [origin, split] : std::exchange(unfinished_, {})) {
        auto& splits = cut->positions[origin].unfinished;
        splits.insert(splits.begin(), std::move(split));
      }
      const bool is_last = cut->is_last;
      CompletedEpoch epoch{std::move(*cut), std::exchange(output_, {}), cut_time};
      lock.unlock();
      controls_.on_epoch(std::move(epoch));
      lock.lock();
      ++durable_epochs_;
      changed_.notify_all();
      if (is_last) return true;
    }
    return false;
  }

  const TaskSetup& setup_;
  HostControls controls_;
  LogScope log_scope_ = LogScope::Current();
  TransformStates states_;
  std::vector<size_t> readers_;  ///< By origin.
  std::vector<Origin> origins_;
  SplitBoard board_;
  std::deque<SinkSide> sinks_;
  size_t tasks_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t durable_epochs_ = 0;
  size_t acknowledged_ = 0;
  EpochOutput output_;
  std::vector<std::pair<size_t, Split>> unfinished_;
  std::optional<Error> failure_;
};

}  // namespace

void RunOnLocalHost(const TaskSetup& setup, const Checkpoint& checkpoint, HostControls controls) {
  LocalHost(setup, checkpoint, std::move(controls)).Run();
}

}  // namespace culvert
