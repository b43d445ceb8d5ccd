#include "engine/inbox.h"

#include <algorithm>

namespace culvert {
namespace {

/// About what a message takes beside its rows, so that empty ones are bounded too.
constexpr int64_t kMessageBytes = 4 << 10;

}  // namespace

void Inbox::Expect(size_t lane) {
  const std::scoped_lock lock(mutex_);
  expected_.push_back(lane);
}

void Inbox::Push(size_t lane, Message message) {
  const auto* batch = std::get_if<Batch>(&message);
  const Limits size =
      batch != nullptr ? Limits{batch->Bytes() + kMessageBytes, batch->size()} : Limits{kMessageBytes, 0};
  std::unique_lock lock(mutex_);
  Lane& into = lanes_[lane];
  const auto fits = [&] {
    return into.messages.empty() || std::holds_alternative<Barrier>(message) ||
           (into.used.bytes + size.bytes <= limits_.bytes &&
            (limits_.rows == 0 || into.used.rows + size.rows <= limits_.rows));
  };
  if (!has_room_.wait(lock, cancel_, fits)) return;
  into.used = {into.used.bytes + size.bytes, into.used.rows + size.rows};
  into.messages.emplace_back(std::move(message), size);
  has_message_.notify_one();
}

bool Inbox::AtBarrier(const Lane& lane) const {
  return !lane.messages.empty() && std::holds_alternative<Barrier>(lane.messages.front().first);
}

Inbox::Lane* Inbox::NextLane() {
  if (by_split_)
    return expected_.empty() || lanes_[expected_.front()].messages.empty() ? nullptr : &lanes_[expected_.front()];
  for (size_t step = 1; step <= lanes_.size(); ++step) {
    Lane& lane = lanes_[(last_served_ + step) % lanes_.size()];
    if (!lane.messages.empty() && !AtBarrier(lane)) return &lane;
  }
  return nullptr;
}

Inbox::Message Inbox::TakeFirst(Lane& lane) {
  auto [message, size] = std::move(lane.messages.front());
  lane.messages.pop_front();
  lane.used = {lane.used.bytes - size.bytes, lane.used.rows - size.rows};
  last_served_ = &lane - lanes_.data();
  // Waking a blocked reader for every batch would cost a thread switch each time.
  if (lane.used.bytes <= limits_.bytes * 3 / 4) has_room_.notify_all();
  return std::move(message);
}

bool Inbox::CanPop() {
  return NextLane() != nullptr || std::ranges::all_of(lanes_, [&](const Lane& lane) { return AtBarrier(lane); });
}

bool Inbox::Await(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return has_message_.wait_until(lock, cancel_, deadline, [&] { return CanPop(); });
}

std::optional<Inbox::Message> Inbox::Pop() {
  std::unique_lock lock(mutex_);
  while (has_message_.wait(lock, cancel_, [&] { return CanPop(); }) && !cancel_.stop_requested()) {
    Lane* lane = NextLane();
    if (lane == nullptr) {
      for (size_t i = 1; i < lanes_.size(); ++i) TakeFirst(lanes_[i]);
      return TakeFirst(lanes_[0]);
    }
    Message message = TakeFirst(*lane);
    if (!std::holds_alternative<SplitEnd>(message)) return message;
    expected_.pop_front();
  }
  return std::nullopt;
}

}  // namespace culvert
