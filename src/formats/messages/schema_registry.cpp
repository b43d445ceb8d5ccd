#include "formats/messages/schema_registry.h"

#include "base/error.h"
#include "base/formatted.h"
#include "base/json.h"
#include "base/url.h"
#include "io/http_call.h"
#include "io/http_client.h"
#include "io/http_status.h"

namespace culvert::messages {
namespace {

std::string Below(std::string url, const std::string& path) {
  if (url.ends_with('/')) url.pop_back();
  return url + path;
}

/// The answer as an object, which has the member `wanted`.
Json Parse(const std::string& url, const HttpResponse& response, const char* wanted) {
  Json answer = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (response.status == 200 && answer.contains(wanted)) return answer;
  const bool is_denied = response.status == 401 || response.status == 403;
  const bool may_pass = IsPassingStatus(response.status);
  throw Error(is_denied ? Code::kAccess : (may_pass ? Code::kTransient : Code::kFailed),
              Formatted("{} answered {}: {}", UrlAddress(url), response.status, Excerpt(response.body, 300)),
              is_denied ? "put the user and password into schema_registry_url" : "");
}

}  // namespace

std::optional<std::string> FetchSchema(const std::string& url, int64_t id, const std::stop_token& cancel) {
  const std::string address = Below(url, Formatted("/schemas/ids/{}", id));
  const HttpResponse response = HttpClient(cancel).Send("GET", address);
  if (response.status == 404 && response.body.contains("40403")) return std::nullopt;  // and not a wrong address
  const Json answer = Parse(address, response, "schema");
  if (answer.value("schemaType", "AVRO") != "AVRO" || !answer.value("references", Json::array()).empty()) {
    throw Error(Code::kFailed, Formatted("schema {} is not Avro, or refers to other schemas", id),
                "culvert reads Avro schemas that stand alone");
  }
  return answer.at("schema");
}

int64_t RegisterSchema(const std::string& url, const std::string& subject, const std::string& schema,
                       const std::stop_token& cancel) {
  const std::string address = Below(url, Formatted("/subjects/{}/versions", PercentEncode(subject)));
  const HttpCall call{.method = "POST",
                      .url = address,
                      .headers = {"Content-Type: application/vnd.schemaregistry.v1+json"},
                      .body = Json{{"schema", schema}}.dump(),
                      .longest_time = std::chrono::minutes(1)};
  return Parse(address, call.Send(cancel), "id").at("id");
}

}  // namespace culvert::messages
