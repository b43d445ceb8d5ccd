#include "connectors/postgres/driver.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/secrets.h"
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/copy.h"
#include "connectors/postgres/types.h"
#include "connectors/sql/statements.h"

namespace culvert::postgres {
namespace {

constexpr const char* kBeginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

class PostgresConnection final : public sql::Connection {
 public:
  PostgresConnection(const sql::Endpoint& endpoint, const std::stop_token& cancel) : client_(endpoint, cancel) {}

  std::vector<Strings> Query(const std::string& sql) override { return client_.Query(sql); }
  void ExecuteEach(const Strings& statements) override { Execute(Join(statements, "\n;")); }

  std::string Quote(std::string_view name) const override { return postgres::Quote(name); }
  std::string QuoteTable(const TableId& table) const override { return postgres::QuoteTable(table); }

  /// Quoted literals have no type of their own, so they fit whichever column they are put in.
  TextColumn Literals(const arrow::Array& values) const override {
    TextColumnBuilder builder;
    const TextColumn text = ToServerText(values, values.type_id() == arrow::Type::LIST);
    for (const Cell cell : text.cells) {
      builder.text() += IsNull(cell) ? "NULL" : Literal(cell);
      builder.EndValue();
    }
    return builder.Finish(nullptr);
  }

  TableId DefaultPlace() override {
    const Strings row = Query("SELECT current_database(), coalesce(current_schema(), 'public')")[0];
    return {row[0], row[1]};
  }

  std::vector<sql::ListedTable> ListTables(const std::string& /*pattern*/) override {
    return postgres::ListTables(client_);
  }
  std::optional<sql::TableInfo> Describe(const TableId& table, const sql::ReadStyle& style) override {
    return postgres::Describe(client_, table, style);
  }
  TableSchema DescribeQuery(const std::string& query, const sql::ReadStyle& style) override {
    return postgres::DescribeQuery(client_, query, style);
  }

  bool IsReferenced(const TableId& table) override {
    return !Query(Formatted("SELECT 1 FROM pg_constraint WHERE confrelid = {}::regclass LIMIT 1",
                            Literal(QuoteTable(table))))
                .empty();
  }

  std::optional<std::string> LiteralOf(const Column& column) const override {
    if (column.native_type == "json") return std::nullopt;
    return Formatted("{}({})", arrow::is_integer(column.type->id()) ? "" : "quote_literal", Quote(column.name));
  }

  std::string CompareKey(const Strings& quoted_key, const Strings& literals, bool after) const override {
    return Formatted("({}) {} ({})", Join(quoted_key, ", "), after ? ">" : "<=", Join(literals, ", "));
  }

  std::string PageRange(int64_t first, int64_t end) const override {
    return Formatted("ctid >= '({},0)'", first) + (end == 0 ? "" : Formatted(" AND ctid < '({},0)'", end));
  }

  /// The locks come first: after a TRUNCATE or a rewrite, a table looks empty to an older snapshot.
  std::string ExportSnapshot(const std::vector<TableId>& tables) override {
    Execute(kBeginReading);
    if (!tables.empty())
      Execute(Formatted("LOCK TABLE {} IN ACCESS SHARE MODE", Join(tables, ", ", postgres::QuoteTable)));
    return Query("SELECT pg_export_snapshot()")[0][0];
  }

  /// Splits are this connection's share of the parallelism, and too short for compiling to pay.
  void JoinSnapshot(const std::string& name, bool all_rows) override {
    try {
      Execute(Formatted("{}{}; SET TRANSACTION SNAPSHOT {}; SET LOCAL row_security = {}",
                        client_.in_transaction() ? "COMMIT; " : "", kBeginReading, Literal(name),
                        all_rows ? "off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off" : "on"));
    } catch (const Error& error) {
      throw Error(Code::kTransient, Formatted("the shared snapshot is gone: {}", error.what()));
    }
  }

  std::unique_ptr<sql::RowStream> Read(const TableSchema& table, const sql::Selection& selection,
                                       const sql::ReadStyle& style) override {
    return CopyOut(client_, table, selection, style.native_values);
  }

  Strings CreateStatements(const TableSchema& table) override { return postgres::CreateStatements(client_, table); }

  void AddColumn(const TableSchema& table, const Column& column, const std::string& fill) override {
    Execute(Formatted("ALTER TABLE {0} ADD {1} {2} DEFAULT {3}; ALTER TABLE {0} ALTER {1} DROP DEFAULT",
                      QuoteTable(table.id), Quote(column.name), TypeToCreate(client_, column), fill));
  }

  void RetypeColumn(const TableSchema& table, const Column& column, bool keeps_values) override {
    if (!keeps_values && column.nullable) AllowNull(table, column);
    Execute(Formatted("ALTER TABLE {} ALTER {} TYPE {}{}", QuoteTable(table.id), Quote(column.name),
                      TypeToCreate(client_, column), keeps_values ? "" : " USING NULL"));
  }

  void AllowNull(const TableSchema& table, const Column& column) override {
    Execute(Formatted("ALTER TABLE {} ALTER {} DROP NOT NULL", QuoteTable(table.id), Quote(column.name)));
  }

  std::string CreateLike(const TableId& table, const TableId& model) const override {
    return Formatted("CREATE TABLE {} (LIKE {} INCLUDING ALL)", QuoteTable(table), QuoteTable(model));
  }

  void SwapIn(const TableId& shadow, const TableId& table) override { postgres::SwapIn(client_, shadow, table); }

  void AwaitWriters(const TableId& table) override {
    const std::string name = QuoteTable(table);
    if (Query(Formatted("SELECT has_table_privilege({}, 'UPDATE, DELETE, TRUNCATE')", Literal(name)))[0][0] != "t")
      return;
    Execute(Formatted("BEGIN; LOCK TABLE {} IN SHARE MODE; COMMIT", name));
  }

  void BeginTransaction(bool check_at_once) override {
    Execute(check_at_once ? "BEGIN; SET CONSTRAINTS ALL IMMEDIATE" : "BEGIN");
  }

  void CommitLazily() override { Execute("SET LOCAL synchronous_commit = off; COMMIT"); }

  void Load(const TableSchema& table, std::span<const Batch> batches) override {
    CopyIn(client_, QuoteTable(table.id), table, batches);
  }

  void Upsert(const TableSchema& table, const Batch& batch) override {
    const TableId staged = Stage(table, batch);
    InsertFrom(table, staged, /*upsert=*/true);
    Execute("DROP TABLE " + QuoteTable(staged));
  }

  void Delete(const TableSchema& table, const Batch& batch) override {
    const auto [key, keys] = sql::KeyOnly(table, batch);
    Execute(Formatted("DELETE FROM {0} WHERE ({1}) IN (SELECT {1} FROM {2}); DROP TABLE {2}", QuoteTable(table.id),
                      QuoteAll(key.primary_key), QuoteTable(Stage(key, keys))));
  }

  void InsertFrom(const TableSchema& table, const TableId& from, bool upsert) override {
    Execute(Formatted("INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE SELECT {1} FROM {2}{3}", QuoteTable(table.id),
                      QuoteAll(table.ColumnNames()), QuoteTable(from),
                      upsert ? sql::OnConflictClause(*this, table) : ""));
  }

  void AdvanceSequences(const TableSchema& table) override { postgres::AdvanceSequences(client_, table); }

 private:
  /// Copies rows into a temporary table with the types of the target's columns.
  TableId Stage(const TableSchema& table, const Batch& batch) {
    TableId staged{.schema = "pg_temp", .table = "culvert_staged"};
    Execute(Formatted("CREATE TABLE {} AS SELECT {} FROM {} WITH NO DATA", QuoteTable(staged),
                      QuoteAll(table.ColumnNames()), QuoteTable(table.id)));
    CopyIn(client_, QuoteTable(staged), table, {&batch, 1});
    return staged;
  }

  Client client_;
};

/// Keeps the parameters that libpq knows, and turns pgJDBC's into those.
void TakeParameters(sql::Endpoint& endpoint, sql::ReadStyle& /*style*/) {
  auto& parameters = endpoint.parameters;
  if (auto schema = parameters.extract("currentSchema"))
    parameters["options"] += " -c search_path=" + ReplaceAll(schema.mapped(), " ", "\\ ");
  if (auto name = parameters.extract("ApplicationName")) parameters["application_name"] = name.mapped();
  if (parameters.contains("sslpassword")) RegisterSecret(parameters["sslpassword"]);
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse("", nullptr),
                                                                             PQconninfoFree);
  Strings known;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option)
    known.emplace_back(option->keyword);
  std::erase_if(parameters, [&](const auto& parameter) {
    if (std::ranges::contains(known, parameter.first)) return false;
    if (endpoint.is_jdbc) return true;
    throw Error(Code::kJob, Formatted("unknown URL parameter '{}'", parameter.first),
                DidYouMean(parameter.first, known, "libpq's parameters are taken"));
  });
}

}  // namespace

const sql::Driver& GetDriver() {
  static const sql::Driver driver{.name = kSystem,
                                  .title = "PostgreSQL",
                                  .schemes = {"postgres", "postgresql"},
                                  .default_port = 5432,
                                  .has_schemas = true,
                                  .take_parameters = TakeParameters,
                                  .connect = [](const sql::Endpoint& endpoint, const std::stop_token& cancel) {
                                    return std::make_unique<PostgresConnection>(endpoint, cancel);
                                  }};
  return driver;
}

}  // namespace culvert::postgres
