#include "connectors/doris/cluster.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/sigpipe_keeper.h"
#include "base/url.h"
#include "base/url_host.h"

namespace culvert::doris {
namespace {

constexpr auto kTuning = OptionRole::kTuning;

constexpr Option kUrl{.key = "url",
                      .help = "doris:// or starrocks://user:password@host:9030/database, or a jdbc:mysql: URL.",
                      .aliases = "base-url"};
constexpr Option kFrontends{.key = "fenodes",
                            .type = OptionType::kList,
                            .help = "The frontends' HTTP addresses; by default the URL's host, with port 8030.",
                            .role = kTuning,
                            .aliases = "nodeUrls"};
constexpr Option kBackends{
    .key = "benodes",
    .type = OptionType::kList,
    .help = "Backends' HTTP addresses to load through, where those that frontends name cannot be reached.",
    .role = kTuning};
constexpr Option kSqlPort{.key = "query-port",
                          .type = OptionType::kInteger,
                          .fallback = "9030",
                          .help = "The frontends' port for SQL, if the URL has none.",
                          .role = kTuning,
                          .min = 1,
                          .max = 65535};
constexpr Option kUser{
    .key = "user", .fallback = "root", .help = "Instead of the URL's.", .role = kTuning, .aliases = "username"};
constexpr Option kPassword{.key = "password", .help = "Instead of the URL's.", .role = OptionRole::kSecret};
constexpr Option kDatabase{.key = "database", .help = "Instead of the URL's. In a sink it may hold placeholders."};
constexpr Option kCaFile{
    .key = "ca_file", .help = "With it, SQL needs TLS too. Loads use it for https:// nodes.", .role = kTuning};

Strings HttpAddresses(Strings nodes) {
  for (std::string& node : nodes) {
    const Url url = ParseUrl(LooksLikeUrl(node) ? node : "http://" + node);
    node = Formatted("{}://{}{}/{}", url.scheme, HostInUrl(url.host), url.port == 0 ? "" : Formatted(":{}", url.port),
                     url.path);
    if (node.ends_with('/')) node.pop_back();
  }
  return nodes;
}

}  // namespace

OptionTable Cluster::Table() { return {kUrl, kFrontends, kBackends, kSqlPort, kUser, kPassword, kDatabase, kCaFile}; }

Cluster::Cluster(const Options& options, System its_system)
    : system(its_system),
      frontends(HttpAddresses(options.List(kFrontends))),
      backends(HttpAddresses(options.List(kBackends))),
      ca_file(options.String(kCaFile)) {
  if (frontends.empty() && !options.Has(kUrl))
    throw options.Mistake(kFrontends, "option 'fenodes' is missing", "or set the option url");
  const Url url = options.Has(kUrl) ? ParseUrl(options.String(kUrl)) : Url();
  if (!url.parameters.empty() && !url.scheme.starts_with("jdbc:"))
    throw options.Mistake(kUrl, "this URL takes no parameters", "give them as options");
  if (!url.host.empty()) sql_hosts = {url.host};
  for (const std::string& node : url.host.empty() ? frontends : Strings{}) sql_hosts.push_back(ParseUrl(node).host);
  if (sql_hosts.empty()) throw options.Mistake(kUrl, "the URL has no host");
  if (frontends.empty()) frontends = {Formatted("http://{}:8030", HostInUrl(url.host))};
  sql_port = url.port != 0 ? url.port : static_cast<int>(options.Integer(kSqlPort));
  user = options.Has(kUser) || url.user.empty() ? options.String(kUser) : url.user;
  password = options.Has(kPassword) ? options.String(kPassword) : url.password;
  database = options.Has(kDatabase) ? options.String(kDatabase) : url.path;
}

TableId Cluster::IdOf(const std::string& name) const {
  const size_t dot = name.find('.');
  if (dot == std::string::npos && database.empty())
    throw Error(Code::kJob, Formatted("table '{}' has no database", name), "set the option database");
  return {dot == std::string::npos ? database : name.substr(0, dot), "", name.substr(dot + 1)};
}

Session::Session(const Cluster& cluster, const std::stop_token& cancel) : system_(cluster.system) {
  constexpr unsigned kConnectSeconds = 10;
  constexpr unsigned kOff = 0;
  const auto verifies = static_cast<my_bool>(!cluster.ca_file.empty());
  static std::once_flag once;  // the library's own first-use set-up is not safe from several threads
  std::call_once(once, [] {
    const SigpipeKeeper keeper;
    mysql_server_init(0, nullptr, nullptr);
  });
  for (const std::string& host : cluster.sql_hosts) {
    address_ = Formatted("{}:{}", host, cluster.sql_port);
    connection_.reset(mysql_init(nullptr));
    MYSQL* handle = connection_.get();
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &kConnectSeconds);
    mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &kOff);
    mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
    if (verifies != 0) mysql_optionsv(handle, MYSQL_OPT_SSL_CA, cluster.ca_file.c_str());
    const unsigned protocol = MYSQL_PROTOCOL_TCP;
    mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &protocol);
    if (mysql_real_connect(handle, host.c_str(), cluster.user.c_str(), cluster.password.c_str(), nullptr,
                           cluster.sql_port, nullptr, 0) != nullptr)
      break;
    if (!Failure().retryable() || &host == &cluster.sql_hosts.back()) throw Failure();
  }
  watch_.emplace(mysql_get_socket(connection_.get()), cancel);
  Query("SET time_zone = '+00:00', query_timeout = 259200");
}

Session::~Session() {
  if (result_ != nullptr && watch_) watch_->Shut();  // or the rest of the result would have to be drained
}

Error Session::Failure() const {
  const unsigned number = mysql_errno(connection_.get());
  const bool is_denied = std::ranges::contains(std::array{1044U, 1045U, 1142U, 1227U, 5203U, 5204U}, number);
  const bool is_lost = std::ranges::contains(std::array{1040U, 2002U, 2003U, 2005U, 2006U, 2013U, 2055U}, number);
  const std::string words = mysql_error(connection_.get());
  return {is_denied || words.contains("Access denied") ? Code::kAccess : (is_lost ? Code::kTransient : Code::kFailed),
          Formatted("{}: {}", address_, Excerpt(words, 600))};
}

void Session::Start(const std::string& sql) {
  result_.reset();
  if (mysql_real_query(connection_.get(), sql.data(), sql.size()) != 0) throw Failure();
  result_.reset(mysql_use_result(connection_.get()));
  row_.resize(mysql_field_count(connection_.get()));
}

Cells Session::Next() {
  MYSQL_ROW values = result_ != nullptr ? mysql_fetch_row(result_.get()) : nullptr;
  if (values == nullptr) {
    if (mysql_errno(connection_.get()) != 0) throw Failure();
    result_.reset();
    return {};
  }
  const unsigned long* sizes = mysql_fetch_lengths(result_.get());
  for (size_t i = 0; i < row_.size(); ++i) row_[i] = values[i] != nullptr ? Cell(values[i], sizes[i]) : Cell();
  return row_;
}

std::vector<std::map<std::string, std::string>> Session::Query(const std::string& sql) {
  std::vector<std::map<std::string, std::string>> rows;
  Start(sql);
  for (Cells cells = Next(); !cells.empty(); cells = Next()) {
    auto& row = rows.emplace_back();
    for (unsigned i = 0; i < cells.size(); ++i) row[Lower(mysql_fetch_field_direct(result_.get(), i)->name)] = cells[i];
  }
  return rows;
}

Strings Session::TableNames(const std::string& database) {
  Strings names;
  for (auto& row : Query("SELECT table_name FROM information_schema.tables WHERE table_schema = " + Literal(database)))
    names.push_back(row["table_name"]);
  std::ranges::sort(names);
  return names;
}

std::string Quote(std::string_view name) { return QuoteDoubling(name, '`'); }

std::string QuoteTable(const TableId& table) { return Quote(table.database) + "." + Quote(table.table); }

std::string Literal(std::string_view text) {
  return "'" + ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "'", "\\'") + "'";
}

}  // namespace culvert::doris
