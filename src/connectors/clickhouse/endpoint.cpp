#include "connectors/clickhouse/endpoint.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/secrets.h"
#include "base/url.h"
#include "base/url_host.h"

namespace culvert::clickhouse {
namespace {

constexpr auto kTuning = OptionRole::kTuning;
constexpr std::string_view kPrefix = "clickhouse.";

constexpr Option kUrl{
    .key = "url", .help = "clickhouse://user:password@host:port/database, with the HTTP port; clickhouses:// for TLS."};
constexpr Option kHost{
    .key = "host",
    .type = OptionType::kList,
    .help = "In place of the URL's: host:port, or several, of which the first that answers is used."};
constexpr Option kDatabase{.key = "database", .help = "Instead of the URL's."};
constexpr Option kUser{.key = "username", .help = "Instead of the URL's.", .role = kTuning, .aliases = "user"};
constexpr Option kPassword{.key = "password", .help = "Instead of the URL's.", .role = OptionRole::kSecret};
constexpr Option kSslMode{
    .key = "sslmode",
    .help =
        "disable, require, verify-ca or verify-full, which TLS implies. Also a URL parameter, as are the next four.",
    .role = kTuning};
constexpr Option kSslCa{.key = "sslrootcert", .help = "File of trusted certificates; implies TLS.", .role = kTuning};
constexpr Option kSslCertificate{.key = "sslcert", .help = "File of the client's certificate.", .role = kTuning};
constexpr Option kSslKey{.key = "sslkey", .help = "File of the client's key.", .role = kTuning};
constexpr Option kCompression{
    .key = "compression",
    .help = "none, zstd, lz4 or gzip. By default none on this machine, and else zstd, or gzip before version 22.",
    .role = kTuning};
constexpr Option kSettings{.key = "clickhouse.*",
                           .type = OptionType::kMap,
                           .help =
                               "A setting for the server, or socket_timeout or connect_timeout in milliseconds. "
                               "`clickhouse.config` is a block of them.",
                           .role = kTuning};
constexpr Option kRetryCodes{.key = "retry_codes",
                             .type = OptionType::kList,
                             .help = "More of the server's error codes to try again after.",
                             .role = kTuning};
constexpr Option kHttpAddresses{
    .key = "http_addresses",
    .type = OptionType::kMap,
    .help =
        "By host or host:port in system.clusters, the host:port of HTTP; by default the port is the first server's."};

/// These tune the JDBC driver's own workings.
constexpr std::string_view kDriverProperties =
    " alive_timeout apache_buffer_size async buffer_size check_all_nodes client_name compress compress_algorithm "
    "compress_level connection_request_timeout dataTransferTimeout data_transfer_timeout decompress "
    "decompress_algorithm "
    "decompress_level defaultMaxPerRoute failover format health_check_interval http_connection_provider "
    "http_keep_alive "
    "keepAliveTimeout load_balancing_policy maxTotal max_buffer_size max_open_connections max_queued_buffers "
    "max_retries "
    "read_buffer_size request_chunk_size retry timeToLiveMillis time_to_live write_buffer_size ";

std::string WithPort(const std::string& host, const std::string& port) {
  return Formatted("{}:{}", HostInUrl(host), port);
}

/// The URL's parameters, and then the options that mean the same.
Settings GatherProperties(const Options& options, const Url& url) {
  Settings properties = url.parameters;
  if (const ConfigNode* given = options.Node(kSettings)) {
    for (const auto& member : given->children) {
      const std::string name = member.key.substr(kPrefix.size());
      if (!member.is_object()) properties[name.starts_with("config.") ? name.substr(7) : name] = member.ToText();
      for (const auto& inner : member.is_object() ? member.children : std::vector<ConfigNode>())
        properties[inner.key] = inner.ToText();
    }
  }
  for (const Option& option : {kSslMode, kSslCa, kSslCertificate, kSslKey, kCompression}) {
    if (options.Has(option)) properties[std::string(option.key)] = options.String(option);
  }
  return properties;
}

std::string Take(Settings& properties, const char* name, const std::string& fallback = {}) {
  auto entry = properties.extract(name);
  return entry ? entry.mapped() : fallback;
}

Milliseconds TakeTime(Settings& properties, const char* name, int64_t fallback) {
  const auto time = ToInteger(Take(properties, name, "0"));
  if (!time || *time < 0 || *time > INT32_MAX)
    throw Error(Code::kJob, Formatted("'{}' must be a number of milliseconds", name));
  return Milliseconds(*time == 0 ? fallback : *time);
}

void TakeTls(Settings& properties, Endpoint& endpoint) {
  HttpAccess& access = endpoint.access;
  access.ca_file = Take(properties, "sslrootcert");
  access.certificate_file = Take(properties, "sslcert");
  access.key_file = Take(properties, "sslkey");
  for (const char* name : {"ssl", "secure"}) {
    const std::string flag = Lower(Take(properties, name));
    endpoint.is_secure |= flag == "true" || flag == "1";
  }
  const std::string mode = Lower(Take(properties, "sslmode"));  // none and strict are the JDBC driver's
  if (!std::ranges::contains(Strings{"", "disable", "require", "verify-ca", "verify-full", "none", "strict"}, mode)) {
    throw Error(Code::kJob, Formatted("unknown TLS mode '{}'", Excerpt(mode)),
                "use disable, require, verify-ca or verify-full");
  }
  endpoint.is_secure |= mode == "require" || mode.starts_with("verify") || !access.ca_file.empty();
  endpoint.is_secure &= mode != "disable";
  access.verifies_certificate = mode != "none" && (mode != "require" || !access.ca_file.empty());
  access.verifies_name = mode.empty() || mode == "verify-full" || mode == "strict";
}

Endpoint Read(const Options& options) {
  const Url url = options.Has(kUrl) ? ParseUrl(options.String(kUrl)) : Url{};
  std::vector<Url> hosts;
  for (const auto& host : options.List(kHost)) hosts.push_back(ParseUrl(LooksLikeUrl(host) ? host : "http://" + host));
  if (hosts.empty()) hosts = {url};
  Settings properties = GatherProperties(options, url);
  Endpoint endpoint{.is_secure = url.scheme.ends_with('s') || hosts[0].scheme == "https",
                    .access = HttpAccess{},
                    .database = options.Has(kDatabase) ? options.String(kDatabase) : url.path,
                    .retry_codes = options.List(kRetryCodes),
                    .http_addresses = options.Map(kHttpAddresses)};
  TakeTls(properties, endpoint);
  for (const Url& host : hosts) {
    const int port = host.port != 0 ? host.port : (endpoint.is_secure ? 8443 : 8123);
    endpoint.addresses.push_back(WithPort(host.host.empty() ? "localhost" : host.host, std::to_string(port)));
  }
  HttpAccess& access = endpoint.access;
  access.user = Take(properties, "user", options.Has(kUser) ? options.String(kUser) : url.user);
  access.password = Take(properties, "password", options.Has(kPassword) ? options.String(kPassword) : url.password);
  RegisterSecret(access.password);
  if (access.user.empty() && !access.password.empty()) access.user = "default";
  access.connect_time =
      TakeTime(properties, "connect_timeout", TakeTime(properties, "connection_timeout", 10'000).count());
  endpoint.longest_silence = TakeTime(properties, "socket_timeout", 1'800'000);
  static const std::map<std::string, Codec> codecs = {
      {"none", Codec::kNone}, {"zstd", Codec::kZstd}, {"lz4", Codec::kLz4}, {"gzip", Codec::kGzip}};
  if (const std::string codec = Lower(Take(properties, "compression")); codecs.contains(codec)) {
    endpoint.codec = codecs.at(codec);
  } else if (!codec.empty()) {
    throw Error(Code::kJob, Formatted("unknown compression '{}'", Excerpt(codec)), "use none, zstd, lz4 or gzip");
  }
  for (const char* name : {"custom_settings", "custom_http_params"}) {
    for (const auto& pair : SplitTrimmed(Take(properties, name), ','))
      properties[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  }
  std::erase_if(properties, [](const auto& entry) { return kDriverProperties.contains(" " + entry.first + " "); });
  endpoint.settings = std::move(properties);
  return endpoint;
}

}  // namespace

std::string Endpoint::AddressOf(const std::string& host, const std::string& native_port,
                                const std::string& entry) const {
  for (const auto& key : {Formatted("{}:{}", host, native_port), host}) {
    if (const auto found = http_addresses.find(key); found != http_addresses.end()) return found->second;
  }
  return WithPort(host, entry.substr(entry.rfind(':') + 1));
}

OptionTable EndpointOptions() {
  return {kUrl,    kHost,        kDatabase, kUser,       kPassword,     kSslMode, kSslCa, kSslCertificate,
          kSslKey, kCompression, kSettings, kRetryCodes, kHttpAddresses};
}

Endpoint ReadEndpoint(const Options& options) {
  if (!options.Has(kUrl) && !options.Has(kHost))
    throw options.Mistake(kHost, "option 'host' or 'url' is missing", "write host = \"localhost:8123\"");
  try {
    return Read(options);
  } catch (const Error& error) {
    throw error.At(options.Mistake(kUrl, "").where());
  }
}

}  // namespace culvert::clickhouse
