#include "connectors/doris/stream_load.h"

#include <algorithm>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/log.h"
#include "base/url.h"
#include "base/url_host.h"
#include "io/http_status.h"

namespace culvert::doris {
namespace {

/// Longer than the ten minutes after which a cluster aborts a load by default.
constexpr Milliseconds kLongestLoad{660'000};
constexpr size_t kMaxAnswerBytes = 1 << 20;
constexpr long kRedirect = 307;
constexpr int kMostSends = 3;

std::string TextOf(const Json& answer, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (answer.contains(key) && answer[key].is_string()) return answer[key];
  }
  return "";
}

Code CodeOf(const std::string& message) {
  const auto has = [lower = Lower(message)](std::string_view phrases) {
    return std::ranges::any_of(SplitTrimmed(phrases, ','),
                               [&](const std::string& phrase) { return lower.contains(phrase); });
  };
  if (has("access denied,no valid basic authorization,unauthorized")) return Code::kAccess;
  if (has("too many filtered rows,data_quality_error,data quality error")) return Code::kData;
  return has("unknown table,unknown database,unknown column,analysis_error,does not exist") ? Code::kFailed
                                                                                            : Code::kTransient;
}

}  // namespace

StreamLoad::StreamLoad(const Cluster& cluster, const std::stop_token& cancel)
    : cluster_(cluster),
      cancel_(cancel),
      http_({.user = cluster.user, .password = cluster.password, .ca_file = cluster.ca_file}, cancel) {
  for (const Strings* nodes : {&cluster.frontends, &cluster.backends}) {
    for (const std::string& node : *nodes) hosts_.insert(ParseUrl(node).host);
  }
}

std::string StreamLoad::Send(const char* method, const std::string& url, const Strings& headers,
                             std::string_view body) {
  http_.Post(url, headers, body, kLongestLoad, method);
  std::string answer;
  while (answer.size() < kMaxAnswerBytes && http_.Receive(answer)) {
  }
  return answer;
}

std::string StreamLoad::OwnAddress(const std::string& location, bool needs_tls) {
  const Url url = ParseUrl(location);
  if (!hosts_.contains(url.host)) {
    Session session(cluster_, cancel_);
    for (const char* nodes : {"BACKENDS", "FRONTENDS", "COMPUTE NODES"}) {
      if (hosts_.contains(url.host) || (cluster_.is_doris() && nodes[0] == 'C')) break;
      try {
        for (auto& node : session.Query(Formatted("SHOW {}", nodes))) hosts_.insert({node["host"], node["ip"]});
      } catch (const Error& error) {
        if (error.code() != Code::kAccess) throw;
        LogDebug("this user may not list the cluster's nodes, so the frontend's word for {} is taken", url.host);
        hosts_.insert(url.host);
      }
    }
  }
  if (!hosts_.contains(url.host) || (needs_tls && url.scheme != "https")) {
    throw Error(Code::kFailed,
                Formatted("the frontend points to {}, which {}", UrlAddress(location),
                          hosts_.contains(url.host) ? "has no TLS" : "is not one of the cluster's nodes"),
                "name the backends with the option benodes");
  }
  return Formatted("{}://{}{}", url.scheme, HostInUrl(url.host), url.port != 0 ? Formatted(":{}", url.port) : "");
}

Json StreamLoad::Ask(const Strings& nodes, const char* method, const std::string& path, const Strings& headers,
                     std::string_view body) {
  std::string node;
  std::string text;
  for (size_t left = nodes.size(); left-- > 0;) {
    node = nodes[turn_++ % nodes.size()];
    try {
      text = Send(method, node + path, headers, body);
      // A follower points to the leader, and that to a backend.
      for (int hops = 0; hops < 2 && http_.status() == kRedirect; ++hops) {
        node = OwnAddress(http_.Header("Location"), node.starts_with("https"));
        text = Send(method, node + path, headers, body);
      }
      break;
    } catch (const Error& error) {
      if (!error.retryable() || left == 0) throw;
      LogWarning("{}; trying the next node", error.what());
    }
  }
  Json answer = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  const long status = http_.status();
  if (status == 200 && answer.is_object()) return answer;
  throw Error(
      status == 401 || status == 403 ? Code::kAccess : (IsPassingStatus(status) ? Code::kTransient : Code::kFailed),
      Formatted("{} answered {}: {}", node, status, Excerpt(text, 300)),
      status == 404 ? "check the option fenodes" : "");
}

StreamLoad::State StreamLoad::StateOf(const std::string& database, const std::string& label) {
  const std::string path = Formatted("/api/{}/get_load_state?label={}", PercentEncode(database), label);
  const Clock::time_point deadline = Clock::now() + kLongestLoad;
  for (int looks = 0;; ++looks) {
    const Json answer = Ask(cluster_.frontends, "GET", path, {}, {});
    const std::string state = TextOf(answer, {"state", "data"});
    if (state == "VISIBLE" || state == "COMMITTED") return State::kCommitted;
    if (state == "ABORTED" || state == "UNKNOWN") return state == "ABORTED" ? State::kAborted : State::kUnknown;
    if (!state.starts_with("PRE") || Clock::now() > deadline ||
        !SleepUntil(Clock::now() + BackOff(Milliseconds(50), std::min(looks, 6)), cancel_))
      throw Error(Code::kTransient,
                  Formatted("the load {} has no outcome: {}", label, Excerpt(DumpLossy(answer), 300)));
  }
}

/// The first line of the backend's list of bad rows, if that can be had.
std::string StreamLoad::ReasonFor(const Json& verdict) {
  std::string message = Excerpt(TextOf(verdict, {"Message", "msg", "message"}), 400);
  const std::string list = TextOf(verdict, {"ErrorURL"});
  const size_t path = list.find("/api/_load_error_log?");
  try {
    if (path == std::string::npos) return message;
    const std::string text =
        Send("GET", OwnAddress(list, cluster_.frontends[0].starts_with("https")) + list.substr(path), {}, {});
    return http_.status() == 200
               ? Excerpt(text.substr(0, std::min({text.find('\n'), text.find(". src line"), text.find(". Row:")})), 400)
               : message;
  } catch (const Error&) {
    return message;
  }
}

void StreamLoad::Load(const TableId& table, const std::string& label, Strings headers, std::string_view body,
                      int64_t rows) {
  const std::string path =
      Formatted("/api/{}/{}/_stream_load", PercentEncode(table.database), PercentEncode(table.table));
  headers.append_range(Strings{"Expect: 100-continue", "Content-Type: application/json", "label: " + label});
  for (int sends = 0; sends < kMostSends; ++sends) {
    const Json verdict =
        Ask(cluster_.backends.empty() ? cluster_.frontends : cluster_.backends, "PUT", path, headers, body);
    FailPoint("doris.answered");
    const std::string status = TextOf(verdict, {"Status", "status"});
    if (status == "Success" || status == "Publish Timeout") {  // the second is committed, and will show later
      if (verdict.value("NumberLoadedRows", int64_t{-1}) == rows) return;
      throw Error(
          Code::kFailed,
          Formatted("the load {} of {} rows stored {}", label, rows, verdict.value("NumberLoadedRows", Json()).dump()),
          "compare the table with its source; running the job again goes on after this load");
    }
    if (status != "Label Already Exists") {
      const bool blames_rows = verdict.value("NumberFilteredRows", int64_t{0}) > 0;
      const Code code = blames_rows ? Code::kData : CodeOf(TextOf(verdict, {"Message", "msg", "message"}));
      throw Error(code, Formatted("'{}' refuses the load: {}", table.ToString(), ReasonFor(verdict)));
    }
    if (StateOf(table.database, label) == State::kCommitted) return;
  }
  throw Error(Code::kTransient, Formatted("the label {} is taken, but no load with it is committed", label));
}

}  // namespace culvert::doris
