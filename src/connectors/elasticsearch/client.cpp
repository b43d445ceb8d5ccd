#include "connectors/elasticsearch/client.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/url.h"
#include "base/url_host.h"
#include "io/http_status.h"

namespace culvert::elasticsearch {
namespace {

constexpr auto kTuning = OptionRole::kTuning;
constexpr int kDefaultPort = 9200;
constexpr const char* kUsePem = "convert the store to PEM files, and name them in sslrootcert, sslcert and sslkey";

constexpr Option kUrl{.key = "url",
                      .help = "elasticsearch://user:password@host:port/index; elasticsearch+https:// for TLS."};
constexpr Option kHosts{
    .key = "hosts", .type = OptionType::kList, .help = "In place of the URL's: host:port, or http(s)://host:port."};
constexpr Option kUser{
    .key = "username", .help = "For basic authentication.", .role = kTuning, .aliases = "es.net.http.auth.user, user"};
constexpr Option kPassword{
    .key = "password", .help = "Of that user.", .role = OptionRole::kSecret, .aliases = "es.net.http.auth.pass"};
constexpr Option kApiKey{.key = "api_key",
                         .help = "In place of a user: an API key in its encoded form.",
                         .role = OptionRole::kSecret,
                         .aliases = "auth.api_key_encoded"};
constexpr Option kVerifyCertificate{.key = "tls_verify_certificate",
                                    .type = OptionType::kBoolean,
                                    .fallback = "true",
                                    .help = "Check who signed the server's certificate.",
                                    .role = kTuning};
constexpr Option kVerifyName{.key = "tls_verify_hostname",
                             .type = OptionType::kBoolean,
                             .fallback = "true",
                             .help = "Check the name in it.",
                             .role = kTuning};
constexpr Option kCa{.key = "sslrootcert", .help = "PEM file of trusted certificates.", .role = kTuning};
constexpr Option kCertificate{.key = "sslcert", .help = "PEM file of the client's certificate.", .role = kTuning};
constexpr Option kKey{.key = "sslkey", .help = "PEM file of the client's key.", .role = kTuning};
constexpr Option kKeyStore{.key = "tls_keystore_path", .help = kUsePem, .role = OptionRole::kUnsupported};
constexpr Option kTrustStore{.key = "tls_truststore_path", .help = kUsePem, .role = OptionRole::kUnsupported};
constexpr Option kConnectTime{.key = "connection.timeout_ms",
                              .type = OptionType::kInteger,
                              .fallback = "10000",
                              .help = "How long connecting may take.",
                              .role = kTuning,
                              .min = 1,
                              .max = INT32_MAX};
constexpr Option kReadTime{.key = "connection.read_timeout_ms",
                           .type = OptionType::kInteger,
                           .fallback = "120000",
                           .help = "How long the server may be silent.",
                           .role = kTuning,
                           .min = 1,
                           .max = INT32_MAX};

/// A path is that of a proxy.
std::string AddressOf(const Url& url, std::string_view path) {
  const bool has_tls = url.scheme.ends_with("https");
  const int port = url.port != 0 ? url.port : (url.scheme == "https" ? 443 : kDefaultPort);
  while (path.ends_with('/')) path.remove_suffix(1);
  return Formatted("{}://{}:{}{}{}", has_tls ? "https" : "http", HostInUrl(url.host), port, path.empty() ? "" : "/",
                   path);
}

}  // namespace

OptionTable EndpointOptions() {
  return OptionTable{kUrl, kHosts,       kUser, kPassword, kApiKey,     kVerifyCertificate, kVerifyName,
                     kCa,  kCertificate, kKey,  kKeyStore, kTrustStore, kConnectTime,       kReadTime} +
         IgnoredOptions("tls_keystore_password, tls_truststore_password, index_type, es.nodes.wan.only");
}

Endpoint ReadEndpoint(const Options& options) {
  Endpoint endpoint{
      .access = HttpAccess{.verifies_certificate = options.Boolean(kVerifyCertificate),
                           .verifies_name = options.Boolean(kVerifyName) && options.Boolean(kVerifyCertificate),
                           .ca_file = options.String(kCa),
                           .certificate_file = options.String(kCertificate),
                           .key_file = options.String(kKey),
                           .connect_time = Milliseconds(options.Integer(kConnectTime))},
      .api_key = options.String(kApiKey),
      .longest_silence = Milliseconds(options.Integer(kReadTime)),
      .is_url = options.Has(kUrl)};
  const auto take = [&](const Option& option, const std::string& text) {
    Url url = ParseUrl(LooksLikeUrl(text) ? text : "http://" + text);
    if (!url.parameters.empty()) throw options.Mistake(option, "this URL takes no parameters", "give them as options");
    if (!url.user.empty()) std::tie(endpoint.access.user, endpoint.access.password) = std::tie(url.user, url.password);
    return url;
  };
  if (endpoint.is_url) {
    const Url url = take(kUrl, options.String(kUrl));
    endpoint.index = url.path;
    if (!options.Has(kHosts)) endpoint.hosts = {AddressOf(url, {})};
  }
  for (const auto& host : options.List(kHosts)) {
    const Url url = take(kHosts, host);
    endpoint.hosts.push_back(AddressOf(url, url.path));
  }
  if (endpoint.hosts.empty()) throw options.Mistake(kHosts, "option 'hosts' is missing", std::string(kHosts.help));
  if (options.Has(kUser)) endpoint.access.user = options.String(kUser);
  if (options.Has(kPassword)) endpoint.access.password = options.String(kPassword);
  if (std::ranges::any_of(endpoint.api_key, [](char c) { return c <= ' '; }))
    throw options.Mistake(kApiKey, "'api_key' must be one word of base64");
  return endpoint;
}

std::string PathOf(std::string_view index) { return "/" + PercentEncode(index); }

Json Reply::Parse() const {
  Json json = Json::parse(body, nullptr, /*allow_exceptions=*/false);
  if (json.is_object()) return json;
  throw Error(Code::kFailed, Formatted("the server's answer is not JSON: '{}'", Excerpt(body)),
              "is this the HTTP port of Elasticsearch or OpenSearch?");
}

Error Reply::ToError() const {
  const Json json = Json::parse(body, nullptr, /*allow_exceptions=*/false);
  const std::string message = Formatted("the server answered {}: {}", status,
                                        json.contains("error") ? DescribeFailure(json["error"]) : Excerpt(body, 300));
  if (status == 401 || status == 403) return {Code::kAccess, message, "check the login and its privileges"};
  return {IsPassingStatus(status) ? Code::kTransient : Code::kFailed, message};
}

std::string DescribeFailure(const Json& error) {
  if (!error.is_object()) return Excerpt(error.is_string() ? error.get<std::string>() : error.dump(), 300);
  const Json reason = error.value("reason", Json());
  std::string text = reason.is_string() ? Excerpt(reason.get<std::string>(), 400) : error.value("type", "");
  if (error.contains("caused_by")) return text + ": " + DescribeFailure(error["caused_by"]);
  if (const Json causes = error.value("root_cause", Json());
      !causes.empty() && causes[0].value("reason", Json()) != reason)
    return text + ": " + DescribeFailure(causes[0]);
  return text;
}

Reply Client::SendOnce(const char* method, const std::string& path, std::string_view body) {
  Strings headers{path.starts_with("/_bulk") ? "Content-Type: application/x-ndjson" : "Content-Type: application/json"};
  if (!endpoint_.api_key.empty()) headers.push_back("Authorization: ApiKey " + endpoint_.api_key);
  try {
    Reply reply;
    stream_.Post(endpoint_.hosts[host_] + path, headers, body, endpoint_.longest_silence, method);
    for (bool has_more = true; has_more;) has_more = stream_.Receive(reply.body);
    reply.status = stream_.status();
    if (IsPassingStatus(reply.status)) throw reply.ToError();
    return reply;
  } catch (const Error&) {
    host_ = (host_ + 1) % endpoint_.hosts.size();
    throw;
  }
}

Reply Client::Send(const char* method, const std::string& path, std::string_view body) {
  for (size_t tries = 1;; ++tries) {
    try {
      return SendOnce(method, path, body);
    } catch (const Error& error) {
      if (!error.retryable() || tries == endpoint_.hosts.size()) throw;
    }
  }
}

Json Client::Ask(const char* method, const std::string& path, const Json& body) {
  const Reply reply = Send(method, path, body.is_null() ? "" : body.dump());
  if (!reply.ok()) throw reply.ToError();
  return reply.Parse();
}

void Client::Refresh(const std::string& index) { Send("POST", PathOf(index) + "/_refresh?ignore_unavailable=true"); }

int64_t Client::Count(const std::string& index) {
  Refresh(index);
  const Json answer = Ask("GET", PathOf(index) + "/_count?ignore_unavailable=true");
  const Json& shards = answer.at("_shards");
  if (shards.at("successful") < shards.at("total"))
    throw Error(Code::kTransient, Formatted("some shards of '{}' are not available", index));
  return answer.at("count");
}

}  // namespace culvert::elasticsearch
