#include "connectors/redis/endpoint.h"

#include "base/formatted.h"
#include "base/url.h"

namespace culvert::redis {
namespace {

constexpr auto kTuning = OptionRole::kTuning;
constexpr auto kInteger = OptionType::kInteger;
constexpr auto kBoolean = OptionType::kBoolean;

constexpr Option kUrl{.key = "url", .help = "redis://user:password@host:port/database; rediss:// for TLS."};
constexpr Option kHost{.key = "host", .fallback = "localhost", .help = "In place of a URL."};
constexpr Option kPort{
    .key = "port", .type = kInteger, .fallback = "6379", .help = "Of that host.", .min = 1, .max = 65535};
constexpr Option kNodes{
    .key = "nodes", .type = OptionType::kList, .help = "Nodes of a cluster, as host:port; one that answers is enough."};
constexpr Option kUser{.key = "user", .help = "Instead of the URL's.", .role = kTuning, .aliases = "username"};
constexpr Option kPassword{.key = "auth", .help = "The password.", .role = OptionRole::kSecret, .aliases = "password"};
constexpr Option kDatabase{.key = "db_num", .type = kInteger, .fallback = "0", .help = "Instead of the URL's."};
constexpr Option kTls{.key = "tls", .type = kBoolean, .fallback = "false", .help = "Use TLS.", .role = kTuning};
constexpr Option kVerifyCertificate{.key = "tls_verify_certificate",
                                    .type = kBoolean,
                                    .fallback = "true",
                                    .help = "Check who signed the server's certificate.",
                                    .role = kTuning};
constexpr Option kVerifyName{.key = "tls_verify_hostname",
                             .type = kBoolean,
                             .fallback = "true",
                             .help = "Check the name in it.",
                             .role = kTuning};
constexpr Option kCa{.key = "sslrootcert", .help = "PEM file of trusted certificates; implies TLS.", .role = kTuning};
constexpr Option kCertificate{.key = "sslcert", .help = "PEM file of the client's certificate.", .role = kTuning};
constexpr Option kKey{.key = "sslkey", .help = "PEM file of the client's key.", .role = kTuning};
constexpr Option kTimeout{.key = "timeout",
                          .type = kInteger,
                          .fallback = "30000",
                          .help = "Milliseconds that the server may be silent.",
                          .role = kTuning,
                          .min = 1,
                          .max = INT32_MAX};

}  // namespace

OptionTable EndpointOptions() {
  return OptionTable{kUrl,        kHost, kPort,        kNodes, kUser,   kPassword, kDatabase, kTls, kVerifyCertificate,
                     kVerifyName, kCa,   kCertificate, kKey,   kTimeout} +
         IgnoredOptions("batch_size, partition_num");
}

Endpoint ReadEndpoint(const Options& options) {
  options.ExcludeEachOther(kUrl, kHost);
  const Url url = options.Has(kUrl) ? ParseUrl(options.String(kUrl)) : Url{.host = options.String(kHost)};
  const auto database = url.path.empty() || options.Has(kDatabase) ? options.Integer(kDatabase) : ToInteger(url.path);
  if (!database || !url.parameters.empty()) {
    throw options.Mistake(kUrl, "a Redis URL ends in the number of a database, if anything",
                          "keys are named with --table or --to-table, or the options keys and key");
  }
  Endpoint endpoint{.addresses = options.List(kNodes),
                    .user = options.Has(kUser) ? options.String(kUser) : url.user,
                    .password = options.Has(kPassword) ? options.String(kPassword) : url.password,
                    .database = *database,
                    .longest_silence = Milliseconds(options.Integer(kTimeout)),
                    .is_url = options.Has(kUrl)};
  if (endpoint.addresses.empty() || endpoint.is_url)
    endpoint.addresses.push_back(Formatted("{}:{}", url.host, url.port != 0 ? url.port : options.Integer(kPort)));
  for (const auto& address : endpoint.addresses) SplitAddress(address);  // throws
  if (url.scheme == "rediss" || options.Boolean(kTls) || options.Has(kCa) || options.Has(kCertificate)) {
    endpoint.tls = {options.Boolean(kVerifyCertificate), options.Boolean(kVerifyName), options.String(kCa),
                    options.String(kCertificate), options.String(kKey)};
  }
  return endpoint;
}

std::pair<std::string, int> SplitAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  const int64_t port = colon == std::string::npos ? 0 : ToInteger(address.substr(colon + 1)).value_or(0);
  if (port < 1 || port > 65535) throw Error(Code::kJob, Formatted("'{}' is not host:port", Excerpt(address)));
  return {address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon), static_cast<int>(port)};
}

}  // namespace culvert::redis
