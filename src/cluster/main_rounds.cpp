// The main part of a run, on a cluster: deals splits to readers, runs them as a round, and ends the epoch.

#include <algorithm>
#include <ranges>

#include "base/stopping.h"
#include "cluster/cluster_host.h"
#include "cluster/frame_source.h"
#include "cluster/wiring.h"
#include "engine/routing.h"

namespace culvert::cluster {
namespace {

/// For each reader. Later rounds take as many as fill the time between checkpoints.
constexpr size_t kFirstSplits = 64;
constexpr size_t kMostSplits = 4096;

class MainRounds {
 public:
  MainRounds(ClusterHost& host, const TaskSetup& setup, const Checkpoint& checkpoint, HostControls controls)
      : host_(host),
        setup_(setup),
        controls_(std::move(controls)),
        interval_(setup.plan.settings.checkpoint_interval),
        states_(checkpoint.states),
        splits_each_(setup.context.max_split_rows > 0 ? 1 : kFirstSplits) {
    std::vector<size_t> readers;
    for (const Origin& origin : MainOrigins(setup, /*keeps_split_order=*/false, readers)) {
      const size_t index = feeds_.size();
      if (IsFrame(*origin.source)) readers[index] = origin.catalog->details;
      const SourcePosition& position = checkpoint.positions[index];
      Intake& feed = feeds_.emplace_back(
          origin.producer, origin.source->follows_log(),
          origin.source->MakeEnumerator(EnumeratorContext(origin.context), *origin.catalog, position.enumerator));
      feed.readers.resize(readers[index]);
      for (const auto& split : position.unfinished) feed.Deal(split);
    }
    wiring_ = WireMainPart(setup, readers);
  }

  void Run() {
    // Tasks must finish the splits that they have, which for a batch job would be for nothing.
    const std::stop_callback on_stop(setup_.context.streaming ? std::stop_token() : controls_.stop,
                                     [&] { controls_.cancel.request_stop(); });
    try {
      while (!controls_.stop.stop_requested() && RunEpoch()) {
      }
    } catch (const Error&) {
      RestReaders(/*is_committed=*/false);
      throw;
    }
    RestReaders(/*is_committed=*/true);
  }

 private:
  /// An origin, and the splits that each of its readers has yet to finish.
  struct Intake {
    Producer producer;
    bool follows_log;
    std::unique_ptr<Enumerator> enumerator;
    std::vector<std::vector<Split>> readers;
    bool has_ended = false;
    bool is_idle = false;
    bool is_flushed = false;

    auto splits() const { return std::views::join(readers); }
    void Deal(Split split) {
      std::ranges::min_element(readers, {}, &std::vector<Split>::size)->push_back(std::move(split));
    }
  };

  /// Takes splits until there are enough, and the enumerator has a position.
  void Refill(Intake& feed) const {
    feed.is_idle = false;
    const auto is_finite = [](const Split& split) { return split.kind != Split::Kind::kLog; };
    for (size_t count = std::ranges::count_if(feed.splits(), is_finite); !feed.has_ended && !feed.is_idle;) {
      const bool has_enough = setup_.context.checkpoints && count >= splits_each_ * feed.readers.size();
      if (has_enough && feed.enumerator->Snapshot()) return;
      ThrowIfStopped(setup_.context.cancel);
      auto next = feed.enumerator->Next();
      if (auto* split = std::get_if<Split>(&next)) {
        count += is_finite(*split) ? 1 : 0;
        feed.Deal(std::move(*split));
      }
      feed.has_ended = std::holds_alternative<End>(next);
      feed.is_idle = std::holds_alternative<Idle>(next);
    }
  }

  /// An origin's last splits end its transforms and open its writers, so it has a task even if they are none.
  Round PlanRound() {
    Round round{.takes_frame = IsFrame(*setup_.plan.sources.front().source)};
    for (Intake& feed : feeds_) {
      Refill(feed);
      for (const auto& splits : feed.readers) {
        auto& order = round.senders.emplace_back();
        const bool must_flush = feed.has_ended && !feed.is_flushed && std::ranges::empty(feed.splits());
        if (splits.empty() && !(must_flush && &splits == &feed.readers.front())) continue;
        order = Order{.producer = feed.producer, .splits = splits, .is_last = feed.has_ended};
        order->time_ms = setup_.context.checkpoints ? interval_.count() : 0;
        order->keeps_reader = host_.abilities().keeps_workers;
        order->is_open = open_logs_.contains(round.senders.size() - 1);
        order->wiring = wiring_;
        order->states = PartOfStates(setup_, wiring_, states_, wiring_.keyed_parts);
      }
    }
    if (std::ranges::none_of(round.senders, &std::optional<Order>::has_value)) return {};
    for (size_t part = 0; part < CountReceivers(wiring_); ++part) {
      Order& order = round.receivers.emplace_back(Order::Kind::kWrite);
      order.wiring = wiring_;
      if (part < wiring_.keyed_parts) order.states = PartOfStates(setup_, wiring_, states_, part);
    }
    return round;
  }

  std::pair<Intake&, std::vector<Split>&> ReaderOf(size_t sender) {
    auto feed = feeds_.begin();
    for (; sender >= feed->readers.size(); ++feed) sender -= feed->readers.size();
    return {*feed, feed->readers[sender]};
  }

  /// Returns why the readers that have splits left give no more rows, if none does.
  Pause TakeAnswers(const std::vector<Answer>& answers) {
    std::set<Pause> pauses;
    open_logs_.clear();
    for (const auto& answer : answers) {
      output_.Add(answer.output);
      controls_.rows_read += answer.output.counts.Total(Counts::kRead);
      if (answer.is_receiver) continue;
      ReaderOf(answer.index).second = answer.unfinished;
      if (!answer.unfinished.empty()) pauses.insert(answer.pause);
      if (answer.is_open) open_logs_.insert(answer.index);
      if (answer.lag_ms >= 0) controls_.lag_ms = answer.lag_ms;
      has_open_readers_ |= !answer.unfinished.empty() && host_.abilities().keeps_workers;
    }
    for (auto& [place, state] : MergeStates(setup_, answers)) states_[place] = std::move(state);
    for (Intake& feed : feeds_) feed.is_flushed = feed.has_ended && std::ranges::empty(feed.splits());
    if (pauses.contains(Pause::kToRevise)) return Pause::kToRevise;
    const bool is_at_stop = pauses == std::set{Pause::kAtStop} && std::ranges::all_of(feeds_, &Intake::has_ended);
    return is_at_stop ? Pause::kAtStop : Pause::kNone;
  }

  /// A log is opened only after a revision, so readers that were not kept need one.
  bool NeedsRevision() const {
    return std::ranges::any_of(feeds_, [&](const Intake& feed) {
      const bool has_log = std::ranges::contains(feed.splits(), Split::Kind::kLog, &Split::kind);
      return (feed.enumerator->awaits_revision() && std::ranges::empty(feed.splits())) ||
             (has_log && feed.follows_log && !host_.abilities().keeps_workers);
    });
  }

  /// Returns whether there is to be another.
  bool RunEpoch() {
    const Clock::time_point start = Clock::now();
    Round round = PlanRound();
    const bool has_work = !round.senders.empty();
    const Pause pause = has_work
                            ? TakeAnswers(host_.Run(setup_, std::move(round), setup_.context.cancel, controls_.stop))
                            : Pause::kNone;
    const Clock::time_point cut_time = Clock::now();
    SplitBoard::Cut cut{.all_read = std::ranges::all_of(feeds_, &Intake::is_flushed)};
    cut.revises = !cut.all_read && !controls_.stop.stop_requested() &&
                  (pause == Pause::kToRevise || (pause == Pause::kNone && NeedsRevision()));
    cut.is_last = cut.all_read || cut.revises || pause != Pause::kNone;
    bool has_positions = setup_.context.checkpoints;
    for (const Intake& feed : feeds_) {
      const std::optional<Json> position = feed.enumerator->Snapshot();
      has_positions &= position.has_value();
      cut.positions.push_back({position.value_or(Json()), {std::from_range, feed.splits()}});
    }
    if (cut.all_read || (has_positions && (has_work || cut.is_last))) {
      output_.states = states_;
      controls_.on_epoch({cut, std::exchange(output_, {}), cut_time});
      if (cut.is_last) return false;
    }
    if (std::ranges::all_of(feeds_, [](const Intake& feed) { return feed.is_idle || feed.is_flushed; })) {
      SleepUntil(has_work ? start + interval_ : Clock::now() + Milliseconds(100), controls_.stop);
    } else {
      const double filled = std::chrono::duration<double>(cut_time - start) / interval_;
      splits_each_ = std::clamp<size_t>(splits_each_ / std::clamp(filled, 0.25, 4.0), 1, kMostSplits);
    }
    return true;
  }

  /// Their positions are confirmed if they are the checkpoint's.
  void RestReaders(bool is_committed) try {
    if (!has_open_readers_) return;
    Round round;
    for (const auto& splits : feeds_ | std::views::transform(&Intake::readers) | std::views::join)
      round.senders.emplace_back(
          Order{.kind = Order::Kind::kRest, .splits = is_committed ? splits : std::vector<Split>()});
    const std::stop_source too_late;
    const std::jthread timer([&](const std::stop_token& done) {
      if (SleepUntil(Clock::now() + std::chrono::seconds(10), done)) too_late.request_stop();
    });
    host_.Run(setup_, std::move(round), too_late.get_token());
  } catch (const Error& error) {
    LogDebug("readers stay open until their workers' next task: {}", error.what());
  }

  ClusterHost& host_;
  const TaskSetup& setup_;
  HostControls controls_;
  Milliseconds interval_;
  std::vector<Intake> feeds_;
  Wiring wiring_;
  TransformStates states_;
  size_t splits_each_;
  EpochOutput output_;
  std::set<size_t> open_logs_;  ///< Senders.
  bool has_open_readers_ = false;
};

}  // namespace

void RunMainRounds(ClusterHost& host, const TaskSetup& setup, const Checkpoint& checkpoint, HostControls controls) {
  MainRounds(host, setup, checkpoint, std::move(controls)).Run();
}

}  // namespace culvert::cluster
