#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "engine/checkpoint.h"
#include "engine/task_setup.h"

namespace culvert {

/// Hands splits to the local host's readers, and cuts the stream of splits into epochs. Every split handed out before
/// a cut belongs to the epoch that the cut ends, so the enumerators' positions at the cut say what has been read.
class SplitBoard {
 public:
  struct Cut {
    std::vector<SourcePosition> positions;
    bool all_read = false;
    bool is_last = false;  ///< Tasks end after this barrier.
    bool revises = false;  ///< They end because a source has to revise its tables, and the run goes on.
  };
  struct BarrierFirst {};

  /// `positions` are by origin, and `readers` is their number over all origins; an epoch ends after `epoch_bytes` if it
  /// can.
  SplitBoard(const TaskSetup& setup, const std::vector<Origin>& origins, const std::vector<SourcePosition>& positions,
             size_t readers, int64_t epoch_bytes);

  /// For a reader that has passed `barriers_passed` barriers. `on_split` runs in the order of handing out, and for
  /// End too, after which the reader must not ask again. Idle also means that the attempt is cancelled.
  std::variant<Split, BarrierFirst, Idle, End> Take(size_t origin, int64_t barriers_passed,
                                                    const std::function<void()>& on_split);
  void SplitEnded(Split::Kind kind);
  /// A reader gives no more rows in this attempt.
  void Paused(Pause pause);
  void AddBytes(int64_t bytes) { bytes_ += bytes; }

  int64_t cuts() const { return cuts_; }
  bool has_ended() const { return has_ended_; }
  /// Blocks until there are more than `barriers_passed` cuts, or until `deadline`.
  void AwaitBarrier(int64_t barriers_passed, Clock::time_point deadline);

  /// For the coordinator: blocks until `due` has passed, the epoch is full, the input has ended or `stop` is
  /// requested, and a cut can be made. Nothing if the attempt is cancelled, or is to stop where no cut can be made.
  std::optional<Cut> AwaitCut(Clock::time_point due, const std::stop_token& stop);

 private:
  struct SourceState {
    std::unique_ptr<Enumerator> enumerator;
    std::optional<Json> position;
    std::deque<Split> unfinished;
    bool is_busy = false;  ///< A reader is inside the enumerator.
    bool has_ended = false;
  };

  bool IsResumable() const;
  void CutIfDue();
  std::variant<Split, Idle, End> Enumerate(SourceState& state, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::stop_token cancel_;
  bool checkpoints_;
  int64_t epoch_bytes_;
  std::vector<SourceState> sources_;
  size_t working_readers_;
  int lengthy_splits_ = 0;
  std::optional<Clock::time_point> due_;  ///< Set while the coordinator waits for a cut.
  bool stopping_ = false;
  bool revising_ = false;
  size_t readers_at_stop_ = 0;
  std::optional<Cut> cut_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> cuts_ = 0;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace culvert
