#include "connectors/mongodb/endpoint.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/secrets.h"
#include "base/url.h"

namespace culvert::mongodb {
namespace {

constexpr Option kUrl{.key = "url",
                      .help = "`mongodb://user:password@host:port/database?option=value`, or `mongodb+srv://`.",
                      .required = true,
                      .aliases = "uri, readconfig.uri, writeconfig.uri"};
constexpr Option kDatabase{
    .key = "database", .help = "Instead of the URL's.", .aliases = "readconfig.database, writeconfig.database"};
constexpr Option kTimeout{.key = "timeout",
                          .type = OptionType::kInteger,
                          .fallback = "300000",
                          .help = "Milliseconds for which the server may be silent.",
                          .role = OptionRole::kTuning,
                          .min = 1,
                          .max = 86'400'000};

}  // namespace

OptionTable Endpoint::Table() { return {kUrl, kDatabase, kTimeout}; }

Endpoint Endpoint::From(const Options& options) {
  const std::string text = options.String(kUrl);
  if (!text.starts_with("mongodb://") && !text.starts_with("mongodb+srv://"))
    throw options.Mistake(kUrl, "the URL must start with mongodb:// or mongodb+srv://");
  const Url url = ParseUrl(text);
  RegisterSecret(PercentEncode(url.password));
  Endpoint endpoint{.uri = text,
                    .hosts = url.port == 0 ? url.host : Formatted("{}:{}", url.host, url.port),
                    .database = options.Has(kDatabase) ? options.String(kDatabase) : url.path,
                    .timeout_ms = options.Integer(kTimeout),
                    .is_seatunnel = options.Node(kUrl)->key != kUrl.key};
  if (endpoint.database.empty())
    throw options.Mistake(kUrl, "no database is named", "add it to the URL: mongodb://host/database");
  if (url.path.empty() && !text.contains('?') && !text.ends_with('/')) endpoint.uri += '/';
  const auto prefer = [&](std::string_view name, const std::string& value) {
    for (const auto& [given, own] : url.parameters) {
      if (EqualsIgnoreCase(given, name)) return own;
    }
    endpoint.uri += Formatted("{}{}={}", endpoint.uri.contains('?') ? '&' : '?', name, value);
    return value;
  };
  if (prefer("w", "majority") == "0")
    throw options.Mistake(kUrl, "with w=0 the server does not say what it has stored", "leave it out");
  endpoint.timeout_ms = ToInteger(prefer("socketTimeoutMS", std::to_string(endpoint.timeout_ms))).value_or(0);
  prefer("connectTimeoutMS", std::to_string(std::min<int64_t>(options.Integer(kTimeout), 30'000)));
  prefer("appName", "culvert");
  return endpoint;
}

}  // namespace culvert::mongodb
