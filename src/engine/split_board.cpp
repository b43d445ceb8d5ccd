#include "engine/split_board.h"

#include <algorithm>

namespace culvert {
namespace {

constexpr Milliseconds kPoll{20};

}  // namespace

SplitBoard::SplitBoard(const TaskSetup& setup, const std::vector<Origin>& origins,
                       const std::vector<SourcePosition>& positions, size_t readers, int64_t epoch_bytes)
    : cancel_(setup.context.cancel),
      checkpoints_(setup.context.checkpoints),
      epoch_bytes_(epoch_bytes),
      sources_(positions.size()),
      working_readers_(readers) {
  for (size_t i = 0; i < positions.size(); ++i) {
    SourceState& state = sources_[i];
    state.enumerator =
        origins[i].source->MakeEnumerator(origins[i].context, *origins[i].catalog, positions[i].enumerator);
    state.position = state.enumerator->Snapshot();
    state.unfinished.assign_range(positions[i].unfinished);
  }
}

bool SplitBoard::IsResumable() const {
  return checkpoints_ && lengthy_splits_ == 0 &&
         std::ranges::all_of(sources_, [](const SourceState& state) { return state.position.has_value(); });
}

void SplitBoard::CutIfDue() {
  if (!due_ || std::ranges::any_of(sources_, &SourceState::is_busy)) return;
  const bool all_read = working_readers_ == 0;
  const bool ends = stopping_ || revising_ || readers_at_stop_ == working_readers_;
  if (!all_read && !(IsResumable() && (ends || bytes_ >= epoch_bytes_ || Clock::now() >= *due_))) return;
  Cut cut{.all_read = all_read, .is_last = ends, .revises = revising_ && !stopping_};
  for (const auto& state : sources_)
    cut.positions.push_back({state.position.value_or(Json()), {std::from_range, state.unfinished}});
  has_ended_ = cut.is_last;
  cut_ = std::move(cut);
  due_.reset();
  bytes_ = 0;
  ++cuts_;
  changed_.notify_all();
}

std::variant<Split, Idle, End> SplitBoard::Enumerate(SourceState& state, std::unique_lock<std::mutex>& lock) {
  if (!state.unfinished.empty()) {
    Split split = std::move(state.unfinished.front());
    state.unfinished.pop_front();
    return split;
  }
  if (state.has_ended) return End{};
  state.is_busy = true;  // and stays so if the enumerator throws, which cancels the attempt
  lock.unlock();
  auto next = state.enumerator->Next();
  auto position = state.enumerator->Snapshot();
  lock.lock();
  state.is_busy = false;
  state.position = std::move(position);
  revising_ |= state.enumerator->awaits_revision();
  state.has_ended = std::holds_alternative<End>(next);
  changed_.notify_all();
  return next;
}

std::variant<Split, SplitBoard::BarrierFirst, Idle, End> SplitBoard::Take(size_t origin, int64_t barriers_passed,
                                                                          const std::function<void()>& on_split) {
  std::unique_lock lock(mutex_);
  SourceState& state = sources_[origin];
  const auto may_go_on = [&] {
    CutIfDue();
    // A full epoch waits for the commit of the one before it, which bounds the spool.
    return cuts_ > barriers_passed || (!state.is_busy && !(bytes_ >= epoch_bytes_ && IsResumable()));
  };
  if (!changed_.wait(lock, cancel_, may_go_on)) return Idle{};
  if (cuts_ > barriers_passed) return BarrierFirst{};
  auto next = Enumerate(state, lock);
  if (auto* split = std::get_if<Split>(&next)) {
    if (split->kind == Split::Kind::kLengthy) ++lengthy_splits_;
    on_split();
    return std::move(*split);
  }
  if (std::holds_alternative<Idle>(next)) return Idle{};
  on_split();
  --working_readers_;
  CutIfDue();
  return End{};
}

void SplitBoard::SplitEnded(Split::Kind kind) {
  const std::scoped_lock lock(mutex_);
  if (kind == Split::Kind::kLengthy) --lengthy_splits_;
}

void SplitBoard::Paused(Pause pause) {
  const std::scoped_lock lock(mutex_);
  revising_ |= pause == Pause::kToRevise;
  readers_at_stop_ += pause == Pause::kAtStop ? 1 : 0;
  CutIfDue();
}

void SplitBoard::AwaitBarrier(int64_t barriers_passed, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, cancel_, deadline, [&] { return cuts_ > barriers_passed; });
}

std::optional<SplitBoard::Cut> SplitBoard::AwaitCut(Clock::time_point due, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  due_ = due;
  while (!cancel_.stop_requested()) {
    stopping_ = stop.stop_requested();
    CutIfDue();
    if (cut_) return std::exchange(cut_, std::nullopt);
    if (stopping_ && !IsResumable()) break;
    changed_.wait_for(lock, cancel_, kPoll, [&] { return cut_.has_value(); });
  }
  due_.reset();
  return std::nullopt;
}

}  // namespace culvert
