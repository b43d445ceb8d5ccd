#include "io/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <format>

#include "base/error.h"
#include "base/url.h"

namespace culvert {
namespace {

constexpr size_t kMaxResponseBytes = 1 << 30;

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
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::Receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::IsCancelled);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
  if (body != nullptr) {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(body->size()));
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, Transfer::Supply);
    curl_easy_setopt(curl, CURLOPT_READDATA, &transfer);
  }
  const CURLcode outcome = curl_easy_perform(curl);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (outcome != CURLE_OK) {
    throw Error(outcome == CURLE_PEER_FAILED_VERIFICATION ? Code::kAccess : Code::kTransient,
                std::format("no answer from {}: {}", UrlAddress(url), curl_easy_strerror(outcome)));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
  return std::move(transfer.response);
}

}  // namespace culvert
