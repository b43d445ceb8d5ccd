#pragma once

#include "api/options.h"
#include "io/tls_session.h"

namespace culvert::redis {

struct Endpoint {
  Strings addresses;  ///< Each host:port. A cluster tells of the rest of its nodes.
  std::string user;
  std::string password;
  int64_t database = 0;
  std::optional<tcp::TlsSettings> tls;
  Milliseconds longest_silence{};
  bool is_url = false;
};

OptionTable EndpointOptions();
Endpoint ReadEndpoint(const Options& options);

/// The host and the port of host:port, where an IPv6 address may be in brackets.
std::pair<std::string, int> SplitAddress(const std::string& address);

}  // namespace culvert::redis
