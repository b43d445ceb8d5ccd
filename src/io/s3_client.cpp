#include "io/s3_client.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/HttpResponse.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include <mutex>

#include "base/environment.h"
#include "base/text.h"
#include "io/header_watch.h"

namespace culvert {
namespace {

namespace http = Aws::Http;

/// Makes an answer that breaks off among its headers a lost connection.
class WatchfulClient final : public http::CurlHttpClient {
 public:
  using CurlHttpClient::CurlHttpClient;

  std::shared_ptr<http::HttpResponse> MakeRequest(
      const std::shared_ptr<http::HttpRequest>& request, Aws::Utils::RateLimits::RateLimiterInterface* read_limiter,
      Aws::Utils::RateLimits::RateLimiterInterface* write_limiter) const override {
    watch = {};
    auto response = CurlHttpClient::MakeRequest(request, read_limiter, write_limiter);
    if (!watch.is_whole() && !response->HasClientError()) {
      response->SetResponseCode(http::HttpResponseCode::REQUEST_NOT_MADE);
      response->SetClientErrorType(Aws::Client::CoreErrors::NETWORK_CONNECTION);
      response->SetClientErrorMessage("the store's answer broke off");
    }
    return response;
  }

 private:
  /// The SDK needs curl's callback for headers itself, so they are seen in curl's trace, which goes nowhere else.
  void OverrideOptionsOnConnectionHandle(CURL* curl) const override {
    constexpr curl_debug_callback kTrace = [](CURL* /*curl*/, curl_infotype kind, char* data, size_t size,
                                              void* /*self*/) {
      if (kind == CURLINFO_HEADER_IN) watch.See({data, size});
      return 0;
    };
    curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, kTrace);
    curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L);
  }

  static inline thread_local HeaderWatch watch;  ///< A request runs on the thread that makes it.
};

class WatchfulFactory final : public http::HttpClientFactory {
 public:
  void InitStaticState() override { http::CurlHttpClient::InitGlobalState(); }

  std::shared_ptr<http::HttpClient> CreateHttpClient(const Aws::Client::ClientConfiguration& config) const override {
    return std::make_shared<WatchfulClient>(config);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const Aws::String& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(http::URI(uri), method, streams);
  }

  std::shared_ptr<http::HttpRequest> CreateHttpRequest(const http::URI& uri, http::HttpMethod method,
                                                       const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
};

/// `s3.REGION.amazonaws.com` and `oss-REGION.aliyuncs.com` name their regions.
std::string RegionOfEndpoint(const std::string& endpoint) {
  const Strings labels = SplitTrimmed(endpoint.substr(endpoint.rfind('/') + 1), '.');
  for (size_t i = 1; i < labels.size(); ++i) {
    const std::string& before = labels[i - 1];
    if (labels[i] == "amazonaws" && before != "s3") return before.starts_with("s3-") ? before.substr(3) : before;
    if (labels[i] == "aliyuncs" && before.starts_with("oss-")) return ReplaceAll(before.substr(4), "-internal", "");
  }
  return "";
}

}  // namespace

std::unique_ptr<Aws::S3::S3Client> MakeS3Client(const S3Settings& settings) {
  static std::once_flag started;
  std::call_once(started, [] {  // never shut down: threads may still use it at exit
    static Aws::SDKOptions options;
    options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<WatchfulFactory>(); };
    Aws::InitAPI(options);
  });
  Aws::S3::S3ClientConfiguration config(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  std::string endpoint = settings.endpoint;
  if (endpoint.empty()) endpoint = EnvironmentValue("AWS_ENDPOINT_URL_S3", EnvironmentValue("AWS_ENDPOINT_URL"));
  while (endpoint.ends_with('/')) endpoint.pop_back();
  config.endpointOverride = endpoint;
  const std::string region = settings.region.empty() ? RegionOfEndpoint(endpoint) : settings.region;
  if (!region.empty()) config.region = region;
  config.useVirtualAddressing = !settings.path_style.value_or(!endpoint.empty() && !endpoint.contains(".amazonaws.") &&
                                                              !endpoint.contains(".aliyuncs."));
  config.connectTimeoutMs = 10'000;
  config.requestTimeoutMs = 60'000;  // without a byte
  config.allowSystemProxy = true;
  config.caFile = EnvironmentValue("AWS_CA_BUNDLE", EnvironmentValue("SSL_CERT_FILE"));
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(/*maxRetries=*/4, /*scaleFactor=*/100);
  // Many compatible stores refuse the newer checksums.
  config.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials;
  if (settings.anonymous) {
    credentials = std::make_shared<Aws::Auth::AnonymousAWSCredentialsProvider>();
  } else if (settings.access_key.empty()) {
    credentials = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  } else {
    credentials = std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(settings.access_key, settings.secret_key,
                                                                            settings.session_token);
  }
  return std::make_unique<Aws::S3::S3Client>(credentials, nullptr, config);
}

}  // namespace culvert
