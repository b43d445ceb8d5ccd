#include "io/http_server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 128
#include <httplib.h>
#include <openssl/crypto.h>

#include <list>

#include "base/error.h"
#include "base/formatted.h"
#include "base/json.h"
#include "base/sigpipe_keeper.h"
#include "base/text.h"
#include "base/url_host.h"
#include "data/binary_text.h"

namespace culvert {
namespace {

using Handled = httplib::Server::HandlerResponse;

/// The library's pool can leave a connection waiting behind an idle one that is kept alive.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  explicit ThreadPerConnection(size_t most) : most_(most) {}

  bool enqueue(std::function<void()> serve) override {
    connections_.remove_if([](const Connection& connection) { return connection.is_done.load(); });
    if (connections_.size() >= most_) return false;
    Connection& connection = connections_.emplace_back();
    try {
      connection.thread = std::jthread([serve = std::move(serve), &connection] {
        serve();
        connection.is_done = true;
      });
    } catch (const std::system_error&) {
      connections_.pop_back();
      return false;
    }
    return true;
  }

  void shutdown() override { connections_.clear(); }

 private:
  struct Connection {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  size_t most_;
  std::list<Connection> connections_;
};

HttpServer::Request HeadOf(const httplib::Request& request) {
  HttpServer::Request head{request.method, request.path, {request.params.begin(), request.params.end()}};
  for (const auto& [name, value] : request.headers) head.headers[Lower(name)] = value;
  return head;
}

void Send(HttpServer::Reply reply, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  response.set_content(std::move(reply.body), reply.content_type);
}

}  // namespace

ListenAddress ListenAddress::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const int64_t port = ToInteger(text.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535 || colon == 0) {
    throw Error(Code::kJob, Formatted("'{}' is not an address to listen on", Excerpt(text)),
                "write HOST:PORT, such as 127.0.0.1:8080, or 0.0.0.0:8080 for all addresses");
  }
  ListenAddress address{.port = static_cast<int>(port)};
  if (colon == std::string_view::npos) return address;
  const bool has_brackets = text.starts_with('[') && text[colon - 1] == ']';
  address.host = has_brackets ? text.substr(1, colon - 2) : text.substr(0, colon);
  return address;
}

bool ListenAddress::is_loopback() const {
  in_addr v4{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "::1" || EqualsIgnoreCase(host, "localhost");
}

std::string ListenAddress::ToString() const { return Formatted("{}:{}", HostInUrl(host), port); }

std::string HttpServer::Request::Header(const std::string& lower_name) const {
  const auto found = headers.find(lower_name);
  return found == headers.end() ? "" : found->second;
}

bool HttpServer::Request::HasToken(std::string_view token) const {
  const std::string header = Header("authorization");
  const std::string scheme = Lower(header.substr(0, header.find(' ')));
  std::string given(Trim(std::string_view(header).substr(scheme.size())));
  if (scheme == "basic") {
    given = DecodeBase64(given).value_or("");
    given.erase(0, given.find(':') + 1);
  } else if (scheme != "bearer") {
    return false;
  }
  return given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

HttpServer::Reply HttpServer::Reply::Refusal(int status, const std::string& message) {
  return {status, DumpLossy({{"status", "fail"}, {"message", message}})};
}

struct HttpServer::State {
  Setup setup;
  std::unique_ptr<httplib::Server> server;
  std::jthread acceptor;

  std::optional<Reply> Admit(const httplib::Request& request) const {
    if (auto refusal = setup.admit ? setup.admit(HeadOf(request)) : std::nullopt) return refusal;
    if (request.is_multipart_form_data()) return Reply::Refusal(415, "the body is a multipart form; send it as it is");
    return std::nullopt;
  }

  Reply Answer(const Request& request) const {
    try {
      return setup.answer(request);
    } catch (...) {
      return Reply::Refusal(500, CurrentError().Describe());
    }
  }

  Reply ReadAndAnswer(const httplib::Request& received, const httplib::ContentReader& read) const {
    Request request = HeadOf(received);
    bool is_too_large = std::cmp_greater(received.get_header_value_u64("Content-Length"), setup.max_body_bytes);
    const bool has_body = received.has_header("Content-Length") || received.has_header("Transfer-Encoding");
    const bool is_whole = !has_body || read([&](const char* bytes, size_t size) {
      is_too_large |= std::cmp_greater(request.body.size() + size, setup.max_body_bytes);
      if (!is_too_large) request.body.append(bytes, size);
      return true;
    });
    if (is_too_large) return Reply::Refusal(413, Formatted("the body is over {} bytes", setup.max_body_bytes));
    return is_whole ? Answer(request) : Reply::Refusal(400, "the body is cut off, or in an encoding that is not read");
  }

  void Route() const {
    server->set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      const Strings with_body{"POST", "PUT", "PATCH", "DELETE"};
      std::optional<Reply> reply = Admit(request);
      const bool has_body =
          request.get_header_value_u64("Content-Length") > 0 || request.has_header("Transfer-Encoding");
      if (!reply && has_body && std::ranges::contains(with_body, request.method)) return Handled::Unhandled;
      Send(reply ? std::move(*reply) : Answer(HeadOf(request)), response);
      return Handled::Handled;
    });
    const auto with_body = [this](const httplib::Request& request, httplib::Response& response,
                                  const httplib::ContentReader& read) { Send(ReadAndAnswer(request, read), response); };
    const char* any = "[^]*";
    server->Post(any, with_body).Put(any, with_body).Patch(any, with_body).Delete(any, with_body);
    server->set_error_handler([](const httplib::Request& /*request*/, httplib::Response& response) {
      if (response.has_header("Content-Type")) return;
      const char* fault =
          response.status == 400 ? "this is not a well-formed HTTP request" : httplib::status_message(response.status);
      Send(Reply::Refusal(response.status, fault), response);
    });
  }

  void Bind() {
    ListenAddress& address = setup.address;
    // The library's default, SO_REUSEPORT, would let two servers share a port without either knowing.
    server->set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    errno = 0;
    const int port = address.port == 0 ? server->bind_to_any_port(address.host)
                                       : (server->bind_to_port(address.host, address.port) ? address.port : -1);
    if (const int reason = errno; port < 0) {
      throw Error(reason == EADDRINUSE ? Code::kTransient : Code::kJob,
                  Formatted("cannot listen on {}: {}", address.ToString(),
                            reason == 0 ? "there is no such host" : std::generic_category().message(reason)),
                  "choose another address");
    }
    address.port = port;
  }
};

HttpServer::HttpServer(Setup setup) : state_(std::make_unique<State>(std::move(setup))) {
  const Setup& given = state_->setup;
  auto& server = state_->server;
  {
    const SigpipeKeeper keeper;
    server = given.certificate_file.empty()
                 ? std::make_unique<httplib::Server>()
                 : std::make_unique<httplib::SSLServer>(given.certificate_file.c_str(), given.key_file.c_str());
  }
  if (!server->is_valid()) {
    throw Error(Code::kJob,
                Formatted("cannot use the certificate '{}' with the key '{}'", given.certificate_file, given.key_file),
                "both must be readable PEM files that belong together");
  }
  server->new_task_queue = [most = given.max_connections] { return new ThreadPerConnection(most); };
  server->set_tcp_nodelay(true).set_keep_alive_max_count(10'000);
  // A body that is too large is still read, up to a point: a client that is cut off sees a broken pipe, not the
  // refusal.
  constexpr int64_t kMostDiscardedBytes = 64 << 20;
  server->set_payload_max_length(given.max_body_bytes + kMostDiscardedBytes);
  state_->Route();
  state_->Bind();
  state_->acceptor = std::jthread([&server] { server->listen_after_bind(); });
  server->wait_until_ready();
}

HttpServer::~HttpServer() { state_->server->stop(); }

const ListenAddress& HttpServer::address() const { return state_->setup.address; }

}  // namespace culvert
