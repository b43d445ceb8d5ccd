#include "connectors/elasticsearch/bulk.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <unordered_set>

#include "base/formatted.h"
#include "base/log.h"
#include "base/stopping.h"
#include "io/http_status.h"

namespace culvert::elasticsearch {
namespace {

constexpr Option Tuning(std::string_view key, std::string_view fallback, std::string_view help, int64_t min,
                        int64_t max, std::string_view aliases = {}) {
  return {key, OptionType::kInteger, fallback, help, OptionRole::kTuning, false, aliases, {}, min, max};
}

constexpr Option kActions =
    Tuning("bulk.actions", "10000", "Most rows in a request.", 1, INT32_MAX, "es.batch.size.entries, max_batch_size");
constexpr Option kMegabytes = Tuning("bulk.size_mb", "2", "Megabytes at which a request is sent.", 1, 1024);
constexpr Option kWait =
    Tuning("bulk.flush_interval_ms", "1000", "How long a row may wait for its request to fill.", 0, INT32_MAX);
constexpr Option kLanes =
    Tuning("bulk.concurrency", "", "Requests under way for each writer; by default 2, or one for each host.", 1, 64);
constexpr Option kRetries =
    Tuning("retry.max_attempts", "3", "Tries of a request after its first, before the job restarts.", 0, 1000,
           "es.batch.write.retry.count, max_retry_count");
constexpr Option kPause = Tuning("retry.backoff_delay_ms", "500",
                                 "The pause before the first of them, doubled for each further one.", 0, INT32_MAX);

struct Item {
  Action action;
  size_t begin;  ///< This and the next three are places in the body.
  size_t address;
  size_t address_end;
  size_t end;
  size_t origin;
  int64_t row;
};

struct Request {
  std::string body;
  std::vector<Item> items;
  std::vector<std::shared_ptr<const Batch>> origins;
  bool has_changes = false;
  Clock::time_point started;

  std::string_view Part(size_t begin, size_t end) const { return std::string_view(body).substr(begin, end - begin); }
  std::string_view AddressOf(const Item& item) const { return Part(item.address, item.address_end); }
};

bool IsChange(Action action) { return action != Action::kCreate && action != Action::kAdd; }

/// Sends one request until each of its items is stored or refused.
class Delivery {
 public:
  Delivery(Client& client, const BulkSettings& settings, const Request& request, std::stop_token cancel,
           bool may_repeat)
      : client_(client), settings_(settings), request_(request), cancel_(std::move(cancel)), may_repeat_(may_repeat) {}

  std::vector<CheckedBatch> Run() {
    Deliver(request_.has_changes ? LastChanges() : request_.items);
    return std::move(refused_);
  }

 private:
  std::vector<Item> LastChanges() const {
    std::unordered_set<std::string_view> seen(request_.items.size());
    std::vector<Item> items;
    for (const Item& item : request_.items | std::views::reverse) {
      if (!IsChange(item.action) || seen.insert(request_.AddressOf(item)).second) items.push_back(item);
    }
    std::ranges::reverse(items);
    return items;
  }

  /// Only tries that store nothing count as failures.
  void Deliver(std::vector<Item> items) {
    const int hosts = static_cast<int>(client_.endpoint().hosts.size());
    for (int failures = 0, unanswered = 0; !items.empty();) {
      const size_t before = items.size();
      try {
        std::optional<std::vector<Item>> again = Try(items);
        if (!again) break;
        items = std::move(*again);
      } catch (const Error& error) {
        if (!error.retryable() || cancel_.stop_requested()) throw;
        may_repeat_ = true;
        obstacle_ = error.what();
        if (++unanswered % hosts != 0) continue;
      }
      if (items.empty()) return;
      failures = items.size() < before ? 0 : failures + 1;
      if (failures > settings_.retries) {
        throw Error(Code::kTransient,
                    Formatted("{} rows were not stored in {} tries: {}", items.size(), failures, obstacle_),
                    "if the cluster is overloaded, lower bulk.concurrency or raise retry.max_attempts");
      }
      LogDebug("sending {} rows again: {}", items.size(), obstacle_);
      if (!SleepUntil(Clock::now() + BackOff(settings_.first_pause, std::max(failures, 1)), cancel_))
        throw StoppedError();
    }
    if (!items.empty()) Halve(items);  // outside the retries, which would refuse a half's rows again
  }

  /// Returns the items to send again, or nothing if they are too large together.
  std::optional<std::vector<Item>> Try(const std::vector<Item>& items) {
    std::string some;
    if (items.size() < request_.items.size()) {
      for (const Item& item : items) some += request_.Part(item.begin, item.end);
    }
    const Reply reply = client_.SendOnce("POST", "/_bulk?filter_path=errors,items.*.status,items.*.error",
                                         some.empty() ? request_.body : some);
    if (reply.status == 413) return std::nullopt;
    if (!reply.ok()) throw reply.ToError();
    if (reply.body.starts_with(R"({"errors":false,)")) return std::vector<Item>();
    const Json answers = reply.Parse().value("items", Json::array());
    if (answers.size() != items.size())
      throw Error(Code::kFailed, Formatted("the server answered for {} of {} rows", answers.size(), items.size()));
    return Sort(items, answers);
  }

  void Halve(const std::vector<Item>& items) {
    if (items.size() == 1) {
      Refuse(items[0], "the document is larger than the server takes", "raise its http.max_content_length");
      return;
    }
    const auto middle = items.begin() + std::ssize(items) / 2;
    Deliver({items.begin(), middle});
    Deliver({middle, items.end()});
  }

  std::vector<Item> Sort(const std::vector<Item>& items, const Json& answers) {
    std::vector<Item> again;
    std::vector<Item> taken;
    std::vector<std::pair<Item, std::string>> unfit;
    for (size_t i = 0; i < items.size(); ++i) {
      const Item& item = items[i];
      const Json& answer = answers[i].front();
      const long status = answer.at("status");
      if (status / 100 == 2 || (status == 404 && item.action == Action::kDelete)) continue;
      if (status == 409 && item.action == Action::kAdd) continue;
      const Json error = answer.value("error", Json::object());
      if (status == 409 && item.action == Action::kCreate) {
        taken.push_back(item);
      } else if (status == 409 || IsPassingStatus(status)) {
        again.push_back(item);
        obstacle_ = DescribeFailure(error);
        may_repeat_ |= status != 429;
      } else if (status == 400 && error.value("type", "") != "index_closed_exception") {
        unfit.emplace_back(item, DescribeFailure(error));
      } else {
        throw Reply{status, answer.dump()}.ToError();
      }
    }
    if (may_repeat_ && !taken.empty()) ForgetEqual(taken);  // may throw, so nothing is refused before it
    for (const Item& item : taken) Refuse(item, "another document has its id", "use mode upsert to keep the later one");
    for (const auto& [item, reason] : unfit) Refuse(item, reason, "");
    return again;
  }

  /// A document that is there just as it was sent is the work of an earlier try.
  void ForgetEqual(std::vector<Item>& items) {
    const std::string addresses =
        Join(items, ",", [&](const Item& item) { return Formatted("{{{}}}", request_.AddressOf(item)); });
    const Reply reply = client_.Send("POST", "/_mget", Formatted(R"({{"docs":[{}]}})", addresses));
    if (!reply.ok()) throw reply.ToError();
    const Json stored = reply.Parse().at("docs");
    std::vector<Item> others;
    for (size_t i = 0; i < items.size(); ++i) {
      if (stored.at(i).contains("error")) throw Error(Code::kTransient, DescribeFailure(stored[i]["error"]));
      const std::string_view lines = request_.Part(items[i].begin, items[i].end);
      if (stored[i].value("_source", Json()) != Json::parse(lines.substr(lines.find('\n')))) others.push_back(items[i]);
    }
    items = std::move(others);
  }

  void Refuse(const Item& item, const std::string& reason, const char* hint) {
    const auto& origin = request_.origins[item.origin];
    if (origin == nullptr) throw Error(Code::kFailed, Formatted("{}: {}", request_.AddressOf(item), reason), hint);
    refused_.push_back({origin->Slice(item.row, 1), {{.reason = reason, .hint = hint}}});
  }

  Client& client_;
  const BulkSettings& settings_;
  const Request& request_;
  std::stop_token cancel_;
  bool may_repeat_;
  std::string obstacle_;
  std::vector<CheckedBatch> refused_;
};

}  // namespace

OptionTable BulkOptions() { return {kActions, kMegabytes, kWait, kLanes, kRetries, kPause}; }

BulkSettings ReadBulkSettings(const Options& options, const Endpoint& endpoint) {
  return {.most_actions = options.Integer(kActions),
          .most_bytes = options.Integer(kMegabytes) << 20,
          .longest_wait = Milliseconds(options.Integer(kWait)),
          .lanes = options.Has(kLanes) ? static_cast<size_t>(options.Integer(kLanes))
                                       : std::clamp<size_t>(endpoint.hosts.size(), 2, 8),
          .retries = static_cast<int>(options.Integer(kRetries)),
          .first_pause = Milliseconds(options.Integer(kPause))};
}

void AppendAddress(std::string_view index, std::string_view id, std::string& out) {
  AppendJsonString(index, out.append(R"("_index":)"));
  AppendJsonString(id, out.append(R"(,"_id":)"));
}

struct BulkSender::Lane {
  Lane(const Endpoint& endpoint, const std::stop_token& cancel, size_t host) : client(endpoint, cancel, host) {}

  bool IsFree(Milliseconds patience = {}) const {
    return !outcome.valid() || outcome.wait_for(patience) == std::future_status::ready;
  }

  Client client;
  Request filling;
  Request sent;
  std::future<std::vector<CheckedBatch>> outcome;  ///< Last, since its end waits for the thread.
};

BulkSender::BulkSender(const Endpoint& endpoint, const BulkSettings& settings, const std::stop_token& cancel,
                       bool may_repeat)
    : settings_(settings), may_repeat_(may_repeat), on_cancel_(cancel, [this] { abandon_.request_stop(); }) {
  for (size_t lane = 0; lane < settings.lanes; ++lane)
    lanes_.push_back(std::make_unique<Lane>(endpoint, abandon_.get_token(), lane));
}

BulkSender::~BulkSender() { abandon_.request_stop(); }

void BulkSender::Add(Action action, std::string_view address, std::string_view document,
                     const std::shared_ptr<const Batch>& origin, int64_t row) {
  const auto pick = [&]() -> Lane& {
    return *lanes_[(IsChange(action) ? std::hash<std::string_view>{}(address) : turn_) % lanes_.size()];
  };
  // An update's two rows stay in one request, or its document would vanish for a moment.
  if (const Request& open = pick().filling;
      (std::ssize(open.items) >= settings_.most_actions || std::ssize(open.body) >= settings_.most_bytes) &&
      (open.items.back().action != Action::kDelete || action == Action::kDelete ||
       open.AddressOf(open.items.back()) != address)) {
    StartFull(pick());
    ++turn_;
  }
  Request& request = pick().filling;
  if (request.items.empty()) request.started = Clock::now();
  if (request.origins.empty() || request.origins.back() != origin) request.origins.push_back(origin);
  request.has_changes |= IsChange(action);
  static constexpr std::array<std::string_view, 5> kOpenings{R"({"index":{)", R"({"update":{)", R"({"create":{)",
                                                             R"({"create":{)", R"({"delete":{)"};
  std::string& body = request.body;
  Item item{.action = action, .begin = body.size(), .origin = request.origins.size() - 1, .row = row};
  item.address = body.append(kOpenings.at(static_cast<size_t>(action))).size();
  item.address_end = body.append(address).size();
  body += "}}\n";
  if (action == Action::kMerge) {
    body.append(R"({"doc_as_upsert":true,"doc":)").append(document) += "}\n";
  } else if (action != Action::kDelete) {
    body.append(document) += '\n';
  }
  item.end = body.size();
  request.items.push_back(item);
}

void BulkSender::Await(Lane& lane) {
  if (lane.outcome.valid()) refused_.append_range(lane.outcome.get());
  lane.sent.body.clear();
  lane.sent.items.clear();
  lane.sent.origins.clear();
  lane.sent.has_changes = false;
}

void BulkSender::Start(Lane& lane) {
  if (lane.filling.items.empty()) return;
  Await(lane);
  std::swap(lane.filling, lane.sent);
  lane.outcome = std::async(std::launch::async, [this, &lane] {
    return Delivery(lane.client, settings_, lane.sent, abandon_.get_token(), may_repeat_).Run();
  });
}

void BulkSender::StartFull(Lane& lane) {
  while (!lane.IsFree(Milliseconds(1))) {
    for (const auto& other : lanes_) {
      if (other.get() == &lane || !other->IsFree()) continue;
      if (!lane.filling.has_changes && other->filling.items.empty()) {
        std::swap(lane.filling, other->filling);
        Start(*other);
        return;
      }
      if (2 * other->filling.items.size() >= lane.filling.items.size()) Start(*other);
    }
  }
  Start(lane);
}

void BulkSender::SendOverdue() {
  for (const auto& lane : lanes_) {
    if (lane->IsFree() && Clock::now() - lane->filling.started >= settings_.longest_wait) Start(*lane);
  }
}

void BulkSender::Drain() {
  for (const auto& lane : lanes_) Start(*lane);
  for (const auto& lane : lanes_) Await(*lane);
}

}  // namespace culvert::elasticsearch
