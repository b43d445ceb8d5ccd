#include "connectors/http/client.h"

#include <curl/curl.h>

#include <algorithm>
#include <random>

#include "base/formatted.h"
#include "base/json.h"
#include "base/log.h"
#include "base/secrets.h"
#include "base/stopping.h"
#include "io/http_status.h"

namespace culvert::http {
namespace {

using std::chrono::seconds;

constexpr size_t kMostAnswerBytes = 512 << 20;
constexpr int kMostRedirects = 5;
constexpr int64_t kYearSeconds = 366 * 86'400;

/// Between half of it and all, so that clients which failed together do not return together.
Milliseconds Jittered(Milliseconds pause) {
  thread_local std::minstd_rand random(std::random_device{}());
  return Milliseconds(std::uniform_int_distribution<int64_t>(pause.count() / 2, pause.count())(random));
}

}  // namespace

Error Answer::ToError(const std::string& place, Code code) const {
  const std::string message = Formatted("{} answered {}{}{}", place, status, body.empty() ? "" : ": ",
                                        Excerpt(Redact(body.substr(0, 4096)), 300));
  if (status == 401 || status == 403) return {Code::kAccess, message, "check the options auth and headers"};
  return {code, message, status / 100 == 3 ? "only a GET follows redirects; give the final URL" : ""};
}

Client::Client(const Endpoint& endpoint, const std::stop_token& cancel)
    : endpoint_(endpoint), cancel_(cancel), stream_(endpoint.access, cancel) {}

std::string Client::Resolve(const std::string& base, std::string_view link) const {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parser(curl_url(), curl_url_cleanup);
  char* whole = nullptr;
  const bool is_url = curl_url_set(parser.get(), CURLUPART_URL, base.c_str(), 0) == CURLUE_OK &&
                      curl_url_set(parser.get(), CURLUPART_URL, ReplaceAll(link, " ", "%20").c_str(), 0) == CURLUE_OK &&
                      curl_url_set(parser.get(), CURLUPART_FRAGMENT, nullptr, 0) == CURLUE_OK &&
                      curl_url_get(parser.get(), CURLUPART_URL, &whole, 0) == CURLUE_OK;
  std::string url = is_url ? whole : "";
  curl_free(whole);
  if (!url.starts_with("http"))
    throw Error(Code::kFailed, Formatted("{} links to '{}', which is no HTTP URL", OriginOf(base), Excerpt(link)));
  if (base.starts_with("https") && !url.starts_with("https"))
    throw Error(Code::kFailed, Formatted("{} links to {}, which is not encrypted", OriginOf(base), OriginOf(url)));
  for (const auto& name : std::views::keys(endpoint_.secrets)) {
    if (OriginOf(url) == endpoint_.origin) url = WithParameter(url, name, std::nullopt);
  }
  return url;
}

Answer Client::Exchange(const std::string& method, const std::string& url, const Strings& headers,
                        std::string_view body) {
  Strings all = headers;
  if (std::ranges::none_of(all, [](const std::string& header) { return Lower(header).starts_with("user-agent:"); }))
    all.emplace_back("User-Agent: culvert");
  stream_.Post(url, all, body, endpoint_.longest_silence, method.c_str());
  Answer answer;
  while (stream_.Receive(answer.body)) {
    if (answer.body.size() > kMostAnswerBytes)
      throw Error(Code::kFailed, Formatted("an answer of {} is over 512 MB", OriginOf(url)), "ask for it in pages");
  }
  answer.status = stream_.status();
  answer.links = stream_.Header("Link");
  return answer;
}

std::string Client::Authorization() {
  const OAuth& oauth = endpoint_.oauth;
  if (oauth.token_url.empty()) return endpoint_.authorization;
  if (token_.empty() || Clock::now() >= token_expiry_) {
    Strings headers{"Content-Type: application/x-www-form-urlencoded", "Accept: application/json"};
    if (!oauth.authorization.empty()) headers.push_back("Authorization: " + oauth.authorization);
    const Answer answer = Exchange("POST", oauth.token_url, headers, oauth.form);
    const std::string place = "the token service " + OriginOf(oauth.token_url);
    if (!answer.ok()) throw answer.ToError(place, IsPassingStatus(answer.status) ? Code::kTransient : Code::kAccess);
    Json grant = Json::parse(answer.body, nullptr, /*allow_exceptions=*/false);
    if (!grant.is_object() || !grant["access_token"].is_string())
      throw Error(Code::kAccess, place + " gave no access_token", "check token_url");
    token_ = grant["access_token"];
    std::erase_if(token_, [](unsigned char c) { return c < ' '; });
    RegisterSecret(token_);
    const int64_t life = ToInteger(ReplaceAll(grant["expires_in"].dump(), "\"", "")).value_or(kYearSeconds);
    token_expiry_ = Clock::now() + Milliseconds(900 * std::clamp<int64_t>(life, 0, kYearSeconds));
  }
  return "Bearer " + token_;
}

Answer Client::Follow(const Request& request) {
  std::string url = request.url;
  bool may_renew = !token_.empty();
  for (int redirects = 0;;) {
    const bool is_home = OriginOf(url) == endpoint_.origin;
    std::string secret_url = url;
    Strings headers;
    if (is_home) {
      headers = request.headers;
      if (const std::string login = Authorization(); !login.empty()) headers.push_back("Authorization: " + login);
      for (const auto& [name, value] : endpoint_.secrets) secret_url = WithParameter(secret_url, name, value);
    }
    Answer answer = Exchange(request.method, secret_url, headers, is_home ? request.body : "");
    answer.url = url;
    if (answer.status == 401 && is_home && std::exchange(may_renew, false)) {
      token_.clear();
      continue;
    }
    const std::string location = answer.status / 100 == 3 ? stream_.Header("Location") : "";
    if (location.empty() || request.method != "GET") return answer;
    if (++redirects > kMostRedirects) throw Error(Code::kFailed, endpoint_.origin + " redirects without end");
    url = Resolve(url, location);
  }
}

std::optional<Milliseconds> Client::AskedWait() const {
  const std::string after = stream_.Header("Retry-After");
  std::optional<int64_t> wait = ToInteger(after);
  std::optional<int64_t> until;
  if (const time_t date = wait || after.empty() ? -1 : curl_getdate(after.c_str(), nullptr); date > 0) until = date;
  if (after.empty() && stream_.Header("X-RateLimit-Remaining") == "0")  // GitHub's way
    until = ToInteger(stream_.Header("X-RateLimit-Reset"));
  if (until && *until > 0) wait = *until > kYearSeconds ? *until - std::time(nullptr) : *until;
  return wait.transform([](int64_t any) { return Milliseconds(seconds(std::clamp<int64_t>(any, 0, kYearSeconds))); });
}

std::optional<Answer> Client::Try(const Request& request, Clock::time_point deadline) {
  while (true) {
    const Clock::time_point due = std::max(next_try_, endpoint_.closed_until->load());
    if (due > Clock::now() && !SleepUntil(std::min(due, deadline), cancel_)) throw StoppedError();
    if (due > deadline) return std::nullopt;
    std::optional<Milliseconds> asked;
    try {
      Answer answer = Follow(request);
      if (!answer.ok()) asked = AskedWait();
      if (!IsPassingStatus(answer.status) && (answer.status != 403 || !asked)) {
        failures_ = 0;
        return answer;
      }
      throw Error(Code::kTransient, answer.ToError(OriginOf(answer.url)).what());
    } catch (const Error& error) {
      if (!error.retryable() || cancel_.stop_requested()) throw;
      if (asked && *asked > endpoint_.longest_wait) {
        throw Error(Code::kFailed, Formatted("{}; it asks to wait {} s", error.what(), asked->count() / 1000),
                    "run the job again later, or raise max_retry_after");
      }
      if (asked) endpoint_.closed_until->store(Clock::now() + *asked);
      if (++failures_ > endpoint_.retries) throw;
      const Milliseconds pause = Jittered(std::min(BackOff(endpoint_.first_pause, failures_), endpoint_.longest_pause));
      next_try_ = Clock::now() + pause;
      LogInfo("{}; trying again in {} ms", error.what(), std::max(pause, asked.value_or(pause)).count());
    }
  }
}

Answer Client::Send(const Request& request) {
  while (true) {
    if (auto answer = Try(request, Clock::now() + std::chrono::hours(1))) return std::move(*answer);
  }
}

}  // namespace culvert::http
