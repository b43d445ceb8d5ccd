#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "base/threads.h"
#include "data/batch.h"

namespace culvert {

struct Barrier {
  bool is_last = false;
};

/// A writer's input: one bounded lane from each reader.
class Inbox {
 public:
  struct Limits {
    int64_t bytes = 0;
    int64_t rows = 0;  ///< 0 for no limit.
  };
  struct SplitEnd {};
  using Message = std::variant<Batch, SplitEnd, Barrier>;

  /// With `by_split`, batches come out split by split in the order of Expect, and barriers must fall between splits.
  Inbox(size_t lanes, Limits lane_limits, bool by_split, std::stop_token cancel)
      : lanes_(lanes), limits_(lane_limits), by_split_(by_split), cancel_(std::move(cancel)) {}

  bool by_split() const { return by_split_; }

  /// Says that the next split in order will come through `lane`, and be followed by a SplitEnd.
  void Expect(size_t lane);

  /// Blocks while the lane is full; an empty lane takes a batch of any size. Does nothing once cancelled.
  void Push(size_t lane, Message message);

  /// The next batch, or a barrier once every lane has reached it. Nothing once cancelled.
  std::optional<Message> Pop();

  /// Whether Pop would return at once, waiting for that until `deadline`.
  bool Await(Clock::time_point deadline);

 private:
  struct Lane {
    std::deque<std::pair<Message, Limits>> messages;  ///< Each with its own size.
    Limits used;
  };

  bool AtBarrier(const Lane& lane) const;
  /// The lane whose first message is next, barriers aside.
  Lane* NextLane();
  bool CanPop();
  Message TakeFirst(Lane& lane);

  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::condition_variable_any has_message_;
  std::vector<Lane> lanes_;
  std::deque<size_t> expected_;
  size_t last_served_ = 0;
  Limits limits_;
  bool by_split_;
  std::stop_token cancel_;
};

}  // namespace culvert
