#include "io/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/formatted.h"
#include "base/url.h"
#include "io/header_watch.h"

namespace culvert {
namespace {

constexpr size_t kMaxResponseBytes = 1 << 30;

/// Lets a HeaderWatch see the answer.
void Attach(HeaderWatch& watch, CURL* curl) {
  constexpr curl_write_callback kSee = [](char* line, size_t /*one*/, size_t size, void* self) {
    static_cast<HeaderWatch*>(self)->See({line, size});
    return size;
  };
  watch = {};
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, kSee);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &watch);
}

CURLcode Judge(const HeaderWatch& watch, CURLcode outcome) {
  return outcome == CURLE_OK && !watch.is_whole() ? CURLE_PARTIAL_FILE : outcome;
}

struct Transfer {
  const InputFile* body;
  std::stop_token cancel;
  int64_t sent = 0;
  HttpResponse response;
  std::exception_ptr failure;

  static size_t Receive(char* data, size_t /*one*/, size_t size, void* self) {
    std::string& received = static_cast<Transfer*>(self)->response.body;
    if (received.size() + size > kMaxResponseBytes) return CURL_WRITEFUNC_ERROR;
    received.append(data, size);
    return size;
  }

  static size_t Supply(char* out, size_t /*one*/, size_t room, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    try {
      const int64_t size = std::min<int64_t>(room, transfer.body->size() - transfer.sent);
      transfer.body->ReadAt(transfer.sent, size, out);
      transfer.sent += size;
      return size;
    } catch (...) {
      transfer.failure = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  static int IsCancelled(void* self, curl_off_t /*down*/, curl_off_t /*got*/, curl_off_t /*up*/, curl_off_t /*sent*/) {
    return static_cast<Transfer*>(self)->cancel.stop_requested() ? 1 : 0;
  }
};

void SetCommonOptions(CURL* curl) {
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
}

Error NoAnswer(const std::string& url, CURLcode outcome, std::string_view detail = {}) {
  const bool is_lasting = outcome == CURLE_PEER_FAILED_VERIFICATION || outcome == CURLE_SSL_CACERT_BADFILE ||
                          outcome == CURLE_SSL_CERTPROBLEM;
  return {is_lasting ? Code::kAccess : Code::kTransient,
          Formatted("no answer from {}: {}", UrlAddress(url), detail.empty() ? curl_easy_strerror(outcome) : detail)};
}

}  // namespace

HttpResponse HttpClient::Send(const char* method, const std::string& url, const InputFilePtr& body) const {
  std::shared_ptr<void> handle;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    handle = std::move(idle_.back());
    idle_.pop_back();
  }
  if (handle == nullptr) handle.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  Transfer transfer{body.get(), cancel_};
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/octet-stream"), "Expect:"),
      curl_slist_free_all);
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  SetCommonOptions(curl);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::Receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::IsCancelled);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (body != nullptr) {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(body->size()));
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, Transfer::Supply);
    curl_easy_setopt(curl, CURLOPT_READDATA, &transfer);
  }
  HeaderWatch watch;
  Attach(watch, curl);
  const CURLcode outcome = Judge(watch, curl_easy_perform(curl));
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (outcome != CURLE_OK) throw NoAnswer(url, outcome);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
  return std::move(transfer.response);
}

struct HttpStream::State {
  std::stop_token cancel;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> detail{};
  std::string url;
  Milliseconds longest_silence{};
  std::string* out = nullptr;
  HeaderWatch watch;
  std::optional<CURLcode> outcome;

  static size_t Append(char* data, size_t /*one*/, size_t size, void* self) {
    static_cast<State*>(self)->out->append(data, size);
    return size;
  }
};

HttpStream::HttpStream(const HttpAccess& access, std::stop_token cancel)
    : state_(std::make_unique<State>(std::move(cancel))) {
  constexpr long kBufferBytes = 512 << 10;
  CURL* curl = state_->easy.get();
  SetCommonOptions(curl);
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(access.connect_time.count()));
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, state_->detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, State::Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, state_.get());
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, access.verifies_certificate ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, access.verifies_name ? 2L : 0L);
  if (!access.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, access.ca_file.c_str());
  if (!access.certificate_file.empty()) curl_easy_setopt(curl, CURLOPT_SSLCERT, access.certificate_file.c_str());
  if (!access.key_file.empty()) curl_easy_setopt(curl, CURLOPT_SSLKEY, access.key_file.c_str());
  if (access.accepts_compression) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "zstd, gzip");
  if (access.user.empty()) return;
  curl_easy_setopt(curl, CURLOPT_USERNAME, access.user.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, access.password.c_str());
}

HttpStream::~HttpStream() { curl_multi_remove_handle(state_->multi.get(), state_->easy.get()); }

void HttpStream::Post(const std::string& url, const Strings& headers, std::string_view body,
                      Milliseconds longest_silence, const char* method) {
  State& state = *state_;
  CURL* curl = state.easy.get();
  curl_multi_remove_handle(state.multi.get(), curl);
  const bool asks_first = std::ranges::contains(headers, "Expect: 100-continue");
  curl_slist* list = asks_first ? nullptr : curl_slist_append(nullptr, "Expect:");
  curl_easy_setopt(curl, CURLOPT_EXPECT_100_TIMEOUT_MS, 30'000L);
  for (const auto& header : headers) list = curl_slist_append(list, header.c_str());
  state.headers.reset(list);
  state.url = url;
  state.longest_silence = longest_silence;
  state.outcome.reset();
  Attach(state.watch, curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  if (std::string_view(method) == "GET" && body.empty()) curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_multi_add_handle(state.multi.get(), curl);
}

bool HttpStream::Receive(std::string& out) {
  constexpr int kPollMilliseconds = 50;
  State& state = *state_;
  state.out = &out;
  const size_t before = out.size();
  curl_off_t sent = 0;
  for (Clock::time_point deadline = Clock::now() + state.longest_silence; !state.outcome;) {
    if (state.cancel.stop_requested()) throw NoAnswer(state.url, CURLE_ABORTED_BY_CALLBACK, "the job was stopped");
    int count = 0;
    if (curl_multi_perform(state.multi.get(), &count) != CURLM_OK) throw NoAnswer(state.url, CURLE_FAILED_INIT);
    if (const CURLMsg* ended = curl_multi_info_read(state.multi.get(), &count))
      state.outcome = Judge(state.watch, ended->data.result);
    if (out.size() > before) return true;
    if (state.outcome) break;
    const curl_off_t sent_before = sent;
    curl_easy_getinfo(state.easy.get(), CURLINFO_SIZE_UPLOAD_T, &sent);
    if (sent != sent_before) deadline = Clock::now() + state.longest_silence;
    if (Clock::now() > deadline) {
      throw NoAnswer(state.url, CURLE_OPERATION_TIMEDOUT,
                     Formatted("it was silent for {} ms", state.longest_silence.count()));
    }
    curl_multi_poll(state.multi.get(), nullptr, 0, kPollMilliseconds, nullptr);
  }
  const CURLcode outcome = state.outcome.value_or(CURLE_OK);
  if (outcome != CURLE_OK) throw NoAnswer(state.url, outcome, state.detail.data());
  return false;
}

long HttpStream::status() const {
  long status = 0;
  curl_easy_getinfo(state_->easy.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string HttpStream::Header(const char* name) const {
  std::string values;
  curl_header* header = nullptr;
  for (size_t index = 0; curl_easy_header(state_->easy.get(), name, index, CURLH_HEADER, -1, &header) == CURLHE_OK;
       ++index)
    values.append(index == 0 ? "" : ", ").append(header->value);
  return values;
}

}  // namespace culvert
