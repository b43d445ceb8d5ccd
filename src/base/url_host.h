#pragma once

#include <string>

namespace culvert {

/// A host as it stands in a URL or before a port: an IPv6 address is in brackets.
inline std::string HostInUrl(const std::string& host) {
  return host.contains(':') && !host.starts_with('[') ? "[" + host + "]" : host;
}

}  // namespace culvert
