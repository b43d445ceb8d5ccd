// Takes rows that others POST, and answers each request once a checkpoint holds them.

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <condition_variable>

#include "api/awaited_reader.h"
#include "api/declared_schema.h"
#include "api/time_span.h"
#include "base/formatted.h"
#include "base/log.h"
#include "connectors/http/body_rows.h"
#include "connectors/http/plugins.h"
#include "connectors/store/one_log.h"
#include "formats/messages/messages.h"
#include "io/http_server.h"

namespace culvert::http {
namespace {

using Reply = HttpServer::Reply;

constexpr auto kTuning = OptionRole::kTuning;
constexpr size_t kMostKeys = 10'000;
constexpr std::chrono::seconds kLongestWait{120};

constexpr Option kListen{
    .key = "listen", .help = "HOST:PORT, or a PORT on loopback.", .role = kTuning, .required = true};
constexpr Option kPath{.key = "path", .help = "The only path that takes rows; by default all do.", .role = kTuning};
constexpr Option kToken{
    .key = "token", .help = "What senders must give as bearer token or basic password.", .role = OptionRole::kSecret};
constexpr Option kSigningKey{.key = "signature_secret",
                             .help = "Senders must sign each body with this, by HMAC-SHA256 in hexadecimal.",
                             .role = OptionRole::kSecret};
constexpr Option kSignatureHeader{
    .key = "signature_header", .fallback = "X-Hub-Signature-256", .help = "Where that signature is.", .role = kTuning};
constexpr Option kKeyHeader{.key = "idempotency_header",
                            .fallback = "Idempotency-Key",
                            .help = "A request that repeats this header of one of the last 10,000 is not stored again.",
                            .role = kTuning};
constexpr Option kRowsPath{.key = "rows_path", .help = "JSONPath to the rows in a body."};
constexpr Option kCertificate{.key = "cert_file", .help = "With key_file, for HTTPS.", .role = kTuning};
constexpr Option kKeyFile{.key = "key_file", .help = "The certificate's key.", .role = kTuning};
constexpr Option kMostBytes{.key = "max_body_bytes",
                            .type = OptionType::kInteger,
                            .fallback = "4194304",
                            .help = "A larger body is refused.",
                            .role = kTuning,
                            .min = 1,
                            .max = 1 << 30};
constexpr Option kLinger{.key = "linger",
                         .fallback = "100ms",
                         .help = "How long a request waits for others to share its checkpoint.",
                         .role = kTuning};

struct Settings {
  HttpServer::Setup setup;
  std::string path;
  std::string token;
  std::string signing_key;
  std::string signature_header;
  std::string key_header;
  RowPlace rows;
  Milliseconds linger{};
  FileLayout layout;  ///< If not declared, the one column `body`.
};

bool IsSigned(const Settings& settings, const HttpServer::Request& request) {
  std::array<unsigned char, 32> digest{};
  HMAC(EVP_sha256(), settings.signing_key.data(), static_cast<int>(settings.signing_key.size()),
       reinterpret_cast<const unsigned char*>(request.body.data()), request.body.size(), digest.data(), nullptr);
  std::string expected;
  AppendHex({reinterpret_cast<const char*>(digest.data()), digest.size()}, expected);
  const std::string given = ReplaceAll(Lower(request.Header(settings.signature_header)), "sha256=", "");
  return given.size() == expected.size() && CRYPTO_memcmp(given.data(), Lower(expected).data(), given.size()) == 0;
}

/// Throws Code::kData unless every row fits, so that no sender can stop the job.
Batch DecodeBody(const Settings& settings, const TableSchema& table, std::string_view body) {
  CellStore store;
  std::vector<Cell> rows = FindRows(settings.rows, body, store);
  for (Cell& row : settings.layout.is_declared ? std::span<Cell>() : rows)
    row = store.emplace_back(Formatted(R"({{"body":{}}})", Json::accept(row) ? row : ""));
  const messages::Format format;
  const CheckedBatch decoded = messages::MakeDecoder(format, settings.layout, table, {})->Decode(rows);
  if (decoded.errors.empty()) return {.rows = decoded.batch.rows};
  const RowError& error = decoded.errors.front();
  throw Error(
      Code::kData,
      Formatted("has a row, number {}, {} {}", error.row + 1,
                error.column < 0 ? "that" : Formatted("whose '{}'", table.columns[error.column].name), error.reason));
}

/// Requests are numbered as they come. Its position has the last number that it gave out, and the latest keys.
class Listener final : public Reader, public AwaitedReader {
 public:
  Listener(const Settings& settings, const RunContext& context, const TableSchema& table)
      : settings_(settings), table_(table), room_bytes_(context.memory_bytes / 2) {}

  ~Listener() override {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    changed_.notify_all();
    server_.reset();
  }

  void Open(const Split& split) override {
    if (!split.spec.is_null()) split.spec.at("keys").get_to(keys_);
    for (const auto& key : keys_) numbers_[key] = 0;
    HttpServer::Setup setup = settings_.setup;
    setup.admit = [this](const HttpServer::Request& request) { return Admit(request); };
    setup.answer = [this](const HttpServer::Request& request) { return Take(request); };
    server_ = std::make_unique<HttpServer>(std::move(setup));
    LogInfo("listening on {}", server_->address().ToString());
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) override {
    std::unique_lock lock(mutex_);
    if (unsaved_since_) deadline = std::min(deadline, Clock::now() + Milliseconds(5));
    if (!changed_.wait_until(lock, deadline, [&] { return !waiting_.empty(); })) return Idle{};
    std::vector<Batch> batches;
    batches.reserve(waiting_.size());
    for (auto& [rows, key] : std::exchange(waiting_, {})) {
      batches.push_back(std::move(rows));
      if (!key.empty()) keys_.push_back(std::move(key));
    }
    for (; keys_.size() > kMostKeys; keys_.pop_front()) numbers_.erase(keys_.front());
    fetched_ = received_;
    waiting_bytes_ = 0;
    if (!unsaved_since_) unsaved_since_ = Clock::now();
    lock.unlock();
    return CheckedBatch{Concatenate(batches)};
  }

  /// Asked only at a barrier.
  std::optional<Json> Position() const override {
    unsaved_since_.reset();
    return Json{{"requests", fetched_}, {"keys", keys_}};
  }

  void Confirm(const Json& position) override {
    const std::scoped_lock lock(mutex_);
    safe_ = position.at("requests");
    changed_.notify_all();
  }

  bool wants_checkpoint() const override {
    return unsaved_since_ && Clock::now() - *unsaved_since_ >= settings_.linger;
  }

 private:
  std::optional<Reply> Admit(const HttpServer::Request& request) const {
    if (!settings_.token.empty() && !request.HasToken(settings_.token))
      return Reply::Refusal(401, "the token is missing or wrong");
    if (!settings_.path.empty() && request.path != settings_.path) return Reply::Refusal(404, "there is no such path");
    if (request.method != "POST" && request.method != "PUT") return Reply::Refusal(405, "send rows with POST");
    return std::nullopt;
  }

  static Reply TryAgain(const std::string& reason) {
    Reply reply = Reply::Refusal(503, reason);
    reply.headers["Retry-After"] = "1";
    return reply;
  }

  Reply Take(const HttpServer::Request& request) {
    if (!settings_.signing_key.empty() && !IsSigned(settings_, request))
      return Reply::Refusal(401, "the signature is missing or wrong");
    Batch rows;
    try {
      rows = DecodeBody(settings_, table_, request.body);
    } catch (const Error& error) {
      if (error.code() != Code::kData) throw;
      LogWarning("a request is refused, as its body {}", error.what());
      return Reply::Refusal(400, Formatted("nothing was stored: the body {}", error.what()));
    }
    const std::string header = request.Header(settings_.key_header);
    const std::string key = header.empty() ? "" : StableHash(header);
    std::unique_lock lock(mutex_);
    const auto earlier = numbers_.find(key);
    const bool is_repeat = earlier != numbers_.end();
    if (!is_repeat && waiting_bytes_ > room_bytes_) return TryAgain("the job is behind");
    const int64_t number = is_repeat ? earlier->second : ++received_;
    if (!is_repeat) {
      if (!key.empty()) numbers_[key] = number;
      waiting_bytes_ += rows.Bytes();
      waiting_.emplace_back(rows, key);
      changed_.notify_all();
    }
    changed_.wait_for(lock, kLongestWait, [&] { return safe_ >= number || is_closing_; });
    if (safe_ < number) return TryAgain("the rows may not be safe; send them again with the same idempotency key");
    return {.body = Json{{"rows", rows.size()}, {"repeated", is_repeat}}.dump()};
  }

  const Settings& settings_;
  const TableSchema& table_;
  int64_t room_bytes_;

  // Of the reader's thread.
  int64_t fetched_ = 0;
  std::deque<std::string> keys_;
  mutable std::optional<Clock::time_point> unsaved_since_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::pair<Batch, std::string>> waiting_;
  int64_t waiting_bytes_ = 0;
  std::map<std::string, int64_t> numbers_;  ///< Of requests, by key.
  int64_t received_ = 0;
  int64_t safe_ = 0;
  bool is_closing_ = false;

  std::unique_ptr<HttpServer> server_;
};

class ListeningSource final : public Source {
 public:
  explicit ListeningSource(const Options& options) {
    settings_.setup = {.address = ListenAddress::Parse(options.String(kListen)),
                       .certificate_file = options.String(kCertificate),
                       .key_file = options.String(kKeyFile),
                       .max_body_bytes = options.Integer(kMostBytes)};
    settings_.path = options.String(kPath);
    settings_.token = options.String(kToken);
    settings_.signing_key = options.String(kSigningKey);
    settings_.signature_header = Lower(options.String(kSignatureHeader));
    settings_.key_header = Lower(options.String(kKeyHeader));
    settings_.rows.path = CheckedPath(options.Node(kRowsPath));
    settings_.linger = Milliseconds(MicrosOf(options, kLinger, 0) / 1000);
    for (const Option& secret : {kToken, kSigningKey}) {
      if (options.Has(secret) && options.String(secret).empty())
        throw options.Mistake(secret, Formatted("'{}' is empty", secret.key), "leave it out to let anyone send rows");
    }
    const std::string name = options.Has(kOutputNameOption) ? options.String(kOutputNameOption) : "webhook";
    const ConfigNode* schema = options.Node(kSchemaOption);
    settings_.layout.is_declared = schema != nullptr;
    TableSchema& table = settings_.layout.table;
    table.id.table = name;
    table.columns = {{.name = "body", .type = arrow::utf8(), .meaning = Meaning::kJson}};
    if (schema != nullptr) table = ParseDeclaredSchema(*schema, name);
  }

  Span span() const override { return Span::kEndless; }
  std::optional<std::vector<TableSchema>> DeclaredTables() const override {
    return std::vector{settings_.layout.table};
  }

  SourceCatalog Discover(const RunContext& /*context*/, const Wishes& wishes) const override {
    if (!settings_.setup.address.is_loopback() && settings_.token.empty() && settings_.signing_key.empty())
      LogWarning("anyone who reaches {} may send rows; set token or signature_secret",
                 settings_.setup.address.ToString());
    SourceCatalog catalog{.tables = {settings_.layout.table}};
    wishes.Exclude(catalog.tables);
    return catalog;
  }

  void CheckUnchanged(const RunContext& /*context*/, const SourceCatalog& /*catalog*/) const override {}

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& /*context*/, const SourceCatalog& /*catalog*/,
                                             const Json& position) const override {
    return std::make_unique<store::OneLog>(position);
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<Listener>(settings_, context, catalog.tables.front());
  }

 private:
  Settings settings_;
};

}  // namespace

void RegisterListener(Registry& registry) {
  registry.sources.push_back(
      {.name = "HttpListener",
       .aliases = {"webhook"},
       .summary = "JSON that others POST. Each request is answered once its rows are safe.",
       .example = R"(listen = "127.0.0.1:8080", token = "${token}", schema = {fields {id = bigint, event = string}})",
       .options = {kListen, kPath, kToken, kSigningKey, kSignatureHeader, kKeyHeader, kRowsPath, kSchemaOption,
                   kCertificate, kKeyFile, kMostBytes, kLinger},
       .make = [](const Options& options) { return std::make_unique<ListeningSource>(options); }});
}

}  // namespace culvert::http
