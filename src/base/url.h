#pragma once

#include <map>
#include <string>
#include <string_view>

namespace culvert {

/// `scheme://user:password@host:port/path?name=value`, with its parts percent-decoded.
struct Url {
  std::string scheme;
  std::string user;
  std::string password;
  std::string host;
  int port = 0;
  std::string path;  ///< Without its leading slash.
  std::map<std::string, std::string> parameters;
};

bool LooksLikeUrl(std::string_view text);

/// Registers the password as a secret. Errors never quote the URL.
Url ParseUrl(std::string_view text);

/// Scheme, host, port and path of a URL: what it points at, without credentials or settings. Other text is unchanged.
std::string UrlAddress(std::string_view text);

/// Escapes all but letters, digits and `-._~`.
std::string PercentEncode(std::string_view text);
std::string PercentDecode(std::string_view text);

}  // namespace culvert
