#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "io/bytes.h"

namespace culvert {

struct HttpResponse {
  long status = 0;
  std::string body;
  std::string redirect;  ///< Where a redirect points; it is never followed.
};

/// Sends requests over connections that it keeps open. Any thread may call it.
class HttpClient {
 public:
  explicit HttpClient(std::stop_token cancel) : cancel_(std::move(cancel)) {}

  /// Throws Code::kTransient if there is no whole answer, after a minute without a byte, or once cancelled.
  HttpResponse Send(const char* method, const std::string& url, const InputFilePtr& body = nullptr) const;

 private:
  std::stop_token cancel_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<void>> idle_;
};

}  // namespace culvert
