#include "cluster/rounds.h"

#include <algorithm>

#include "base/stopping.h"
#include "cluster/mailbox.h"

namespace culvert::cluster {
namespace {

/// For cancelled tasks to end. One that outlives this could write after its successor.
constexpr std::chrono::minutes kLongestCancel{2};

/// Spark runs a sender again if its rows are lost, and that attempt may read other rows than some receivers have got.
void CheckAttempts(const std::vector<Answer>& answers, size_t tasks) {
  bool is_sound = answers.size() == tasks;
  for (const auto& sender : answers) {
    for (const auto& receiver : answers)
      is_sound &= sender.is_receiver || !receiver.is_receiver || receiver.heard.at(sender.index) == sender.attempt;
  }
  if (!is_sound) throw Error(Code::kTransient, "the cluster has lost some of an epoch's work");
}

}  // namespace

Request ToRequest(const std::string& briefing, Round round) {
  Request request{Request::Kind::kRound, briefing, round.senders.size(), {}, round.takes_frame};
  const auto senders = static_cast<size_t>(std::ranges::count_if(round.senders, &std::optional<Order>::has_value));
  const std::string id = RandomId();
  const auto packed = [&](Order& order, size_t index) {
    std::tie(order.round, order.index, order.senders, order.receivers) =
        std::tuple(id, index, senders, round.receivers.size());
    return Pack(order);
  };
  for (auto& order : round.senders) request.orders.push_back(order ? packed(*order, request.orders.size()) : "");
  for (auto& order : round.receivers) request.orders.push_back(packed(order, request.orders.size() - request.senders));
  return request;
}

std::vector<Answer> Rounds::Run(const std::string& briefing, Round round, const std::stop_token& cancel,
                                const std::stop_token& hurry) {
  ThrowIfStopped(cancel);
  Request request = ToRequest(briefing, std::move(round));
  const size_t tasks = request.orders.size() - std::ranges::count(request.orders, "");
  Ask(std::move(request));
  const std::stop_callback on_hurry(hurry, [&] { Post({Request::Kind::kHurry}); });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, cancel, [&] { return !is_waiting_ || failure_ || has_left_; });
  const std::optional<Error> failure = is_waiting_ ? failure_.value_or(StoppedError()) : failure_;
  if (is_waiting_) {
    requests_.push_back({Request::Kind::kCancel});
    changed_.notify_all();
    if (!Await(lock, {}, Clock::now() + kLongestCancel) && !has_left_)
      throw Error(Code::kFailed, "the cluster's tasks do not end", "look at the workers, then run the job again");
  }
  std::vector<Answer> answers = std::exchange(answers_, {});
  lock.unlock();
  for (const auto& answer : answers) Repeat(MessagesFromJson(answer.messages));
  if (failure) throw Error(*failure);
  std::ranges::sort(answers, {}, [](const Answer& answer) { return std::pair(answer.is_receiver, answer.index); });
  CheckAttempts(answers, tasks);
  return answers;
}

void Rounds::Save(std::string state, Milliseconds timeout, const std::stop_token& cancel) {
  Ask({Request::Kind::kSave, std::move(state)});
  std::unique_lock lock(mutex_);
  if (Await(lock, cancel, Clock::now() + timeout)) return;
  if (cancel.stop_requested() || has_left_) throw StoppedError();
  throw Error(Code::kTransient, Formatted("no checkpoint of Flink's was completed in {} ms", timeout.count()),
              "look at the job's checkpoints in Flink, or raise checkpoint.timeout");
}

void Rounds::Ask(Request request) {
  const std::scoped_lock lock(mutex_);
  answers_.clear();
  failure_.reset();
  is_waiting_ = true;
  request.number = ++number_;
  requests_.push_back(std::move(request));
  changed_.notify_all();
}

bool Rounds::Await(std::unique_lock<std::mutex>& lock, const std::stop_token& cancel, Clock::time_point deadline) {
  changed_.wait_until(lock, cancel, deadline, [&] { return !is_waiting_ || has_left_; });
  return !is_waiting_;
}

void Rounds::Post(Request request) {
  const std::scoped_lock lock(mutex_);
  requests_.push_back(std::move(request));
  changed_.notify_all();
}

Request Rounds::Next(Milliseconds timeout) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, timeout, [&] { return !requests_.empty(); })) return {};
  Request request = std::move(requests_.front());
  requests_.pop_front();
  return request;
}

void Rounds::TakeAnswer(int32_t number, std::string_view bytes) {
  Answer answer = Unpack(bytes);
  const std::scoped_lock lock(mutex_);
  if (number != number_) return;
  if (!failure_) failure_ = ErrorFromJson(answer.error);
  answers_.push_back(std::move(answer));
  changed_.notify_all();
}

void Rounds::Complete(int32_t number, const std::string& loss) {
  const std::scoped_lock lock(mutex_);
  if (number != number_) return;
  if (!failure_ && !loss.empty()) failure_ = Error(Code::kTransient, loss);
  is_waiting_ = false;
  changed_.notify_all();
}

void Rounds::Leave() {
  const std::scoped_lock lock(mutex_);
  has_left_ = true;
  changed_.notify_all();
}

}  // namespace culvert::cluster
