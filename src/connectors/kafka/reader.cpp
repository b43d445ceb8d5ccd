#include "connectors/kafka/reader.h"

#include <algorithm>
#include <future>

#include "base/formatted.h"
#include "base/log.h"
#include "base/log_scope.h"
#include "connectors/kafka/message_rows.h"
#include "connectors/kafka/partitions.h"

namespace culvert::kafka {
namespace {

constexpr Milliseconds kLongestCommit{5000};
constexpr Milliseconds kLongestUnwatched{10'000};

/// Asks for a stream's partitions from time to time, on a thread of its own so that barriers never wait for it. That
/// also tells a quiet cluster from one that is down.
class Lookout {
 public:
  Lookout(const SourceSettings& settings, const Share& share)
      : settings_(settings),
        shard_(share.shard),
        shards_(share.shards),
        client_(settings.access, RD_KAFKA_CONSUMER, {}, stop_.get_token()) {}
  Lookout(const Lookout&) = delete;
  ~Lookout() { stop_.request_stop(); }

  /// New partitions at their first offsets, if a look has ended. Throws if a topic is gone or the cluster is silent.
  Cursors Poll(const Consumer& consumer) {
    const bool discovers = settings_.discovery_interval.count() > 0;
    if (!look_.valid() && Clock::now() >= due_) {
      const bool wants_new = std::exchange(is_first_, false) || discovers;
      look_ = std::async(std::launch::async, &Lookout::Look, this, consumer.cursors(), wants_new);
    }
    if (!look_.valid() || look_.wait_for(Milliseconds(0)) != std::future_status::ready) return {};
    due_ = Clock::now() + (discovers ? settings_.discovery_interval : kLongestUnwatched);
    return look_.get();
  }

 private:
  Cursors Look(const Cursors& known, bool wants_new) const {
    std::map<std::string, Cursor> found;
    for (auto& cursor : FindPartitions(client_, settings_)) found[cursor.Name()] = cursor;
    for (const auto& cursor : known) {
      const auto now = found.extract(cursor.Name());
      if (!now || now.mapped().topic_id != cursor.topic_id)  // the restart decides whether that is a loss
        throw Error(Code::kTransient, Formatted("topic '{}' is gone", cursor.topic));
    }
    Cursors added;
    for (const auto& cursor : std::views::values(found)) {
      if (wants_new && ShardOf(cursor, shards_) == shard_) added.push_back(cursor);
    }
    for (auto [cursor, first] : std::views::zip(added, ListOffsets(client_, added, kEarliest))) cursor.next = first;
    return added;
  }

  const SourceSettings& settings_;
  size_t shard_;
  size_t shards_;
  std::stop_source stop_;
  Client client_;
  Clock::time_point due_;
  bool is_first_ = true;
  std::future<Cursors> look_;
};

class ShareReader final : public Reader {
 public:
  ShareReader(RunContext context, const SourceSettings& settings, const SourceCatalog& catalog)
      : context_(std::move(context)), settings_(settings) {
    for (const auto& [wanted, layout, output] :
         std::views::zip(settings.subscriptions, catalog.details.get<Details>().layouts, catalog.tables))
      tables_.emplace_back(wanted, layout, output, context_.cancel);
  }

  void Open(const Split& split) override {
    share_ = split.spec;
    const Consumer::Rules rules{.buffer_bytes = context_.PieceBytes(),
                                .is_endless = share_.shards > 0,
                                .skips_lost_records = settings_.skips_lost_records};
    consumer_ = std::make_unique<Consumer>(settings_.access, rules, context_.cancel);
    for (const auto& cursor : share_.cursors) consumer_->Add(cursor);
    if (rules.is_endless) lookout_ = std::make_unique<Lookout>(settings_, share_);
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) override {
    if (lookout_ == nullptr && consumer_->has_ended()) return End{};
    for (const auto& cursor : lookout_ != nullptr ? lookout_->Poll(*consumer_) : Cursors{}) {
      LogInfo("reading the new partition {}", cursor.Name());
      consumer_->Add(cursor);
    }
    const Consumer::Run run =
        context_.max_split_rows > 0 ? consumer_->Next(deadline, context_.max_split_rows) : consumer_->Next(deadline);
    lag_ = {};
    if (run.messages.empty()) return Idle{};
    if (const int64_t written = rd_kafka_message_timestamp(run.messages.back(), nullptr); written >= 0) {
      lag_ = Milliseconds(std::max<int64_t>(NowMs() - written, 0));
    }
    return tables_[run.cursor->table].Decode(run);
  }

  std::optional<Json> Position() const override { return Share{consumer_->cursors(), share_.shard, share_.shards}; }

  /// The checkpoint is what a run resumes from, so a commit that fails loses nothing.
  void Confirm(const Json& position) override {
    if (lookout_ == nullptr || !settings_.commits || position == committed_) return;
    try {
      CommitOffsets(consumer_->client(), settings_.group, position.get<Share>().cursors, Clock::now() + kLongestCommit);
      committed_ = position;
    } catch (const Error& error) {
      if (!std::exchange(has_warned_, true) && !context_.cancel.stop_requested()) LogWarning("{}", error.Describe());
    }
  }

  Milliseconds lag() const override { return lookout_ != nullptr ? lag_ : Milliseconds(-1); }

 private:
  RunContext context_;
  const SourceSettings& settings_;
  std::deque<MessageRows> tables_;
  Share share_;
  std::unique_ptr<Consumer> consumer_;
  std::unique_ptr<Lookout> lookout_;
  Milliseconds lag_{};
  Json committed_;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceSettings& settings,
                                   const SourceCatalog& catalog) {
  return std::make_unique<ShareReader>(context, settings, catalog);
}

}  // namespace culvert::kafka
