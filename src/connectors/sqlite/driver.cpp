#include "connectors/sqlite/driver.h"

#include "base/formatted.h"
#include "connectors/sql/statements.h"
#include "connectors/sqlite/catalog.h"
#include "connectors/sqlite/rows.h"

namespace culvert::sqlite {
namespace {

using sql::kCreateLike;

/// SQLite lacks this statement of the shared sink, so Query carries it out.
constexpr std::string_view kTruncate = "TRUNCATE TABLE ";

/// A file is one database, so the one that a job names is not looked at.
class SqliteConnection final : public sql::Connection {
 public:
  SqliteConnection(const sql::Endpoint& endpoint, const std::stop_token& cancel)
      : database_(endpoint.host, std::chrono::seconds(endpoint.connect_seconds), cancel) {}

  std::vector<Strings> Query(const std::string& sql) override {
    if (sql.starts_with(kTruncate)) return database_.Query("DELETE FROM " + sql.substr(kTruncate.size()));
    if (!sql.starts_with(kCreateLike)) return database_.Query(sql);
    const Strings names = Json::parse(sql.substr(kCreateLike.size()));
    sqlite::CreateLike(database_, names.at(0), names.at(1));
    return {};
  }

  void ExecuteEach(const Strings& statements) override {
    for (const auto& statement : statements) database_.Query(statement);
  }

  std::string Quote(std::string_view name) const override { return sqlite::Quote(name); }
  std::string QuoteTable(const TableId& table) const override { return Quote(table.table); }
  TextColumn Literals(const arrow::Array& values) const override { return sqlite::Literals(values); }

  TableId DefaultPlace() override { return {.database = kDatabaseName}; }

  /// A sink lists `main.*` to find its leftovers, and its file may be missing.
  std::vector<sql::ListedTable> ListTables(const std::string& pattern) override {
    if (!pattern.ends_with(".*")) database_.Require();
    std::vector<sql::ListedTable> tables;
    for (const Strings& row : Query("SELECT name, type FROM pragma_table_list WHERE schema = 'main' AND name NOT GLOB "
                                    "'sqlite_*' ORDER BY name"))
      tables.push_back(
          {{kDatabaseName, "", row[0]}, /*is_default=*/true, /*is_base=*/row[1] == "table" || row[1] == "virtual"});
    return tables;
  }

  std::optional<sql::TableInfo> Describe(const TableId& table, const sql::ReadStyle& style) override {
    return sqlite::Describe(database_, table.table, style);
  }

  TableSchema DescribeQuery(const std::string& query, const sql::ReadStyle& style) override {
    return sqlite::DescribeQuery(database_, query, style);
  }

  bool IsReferenced(const TableId& /*table*/) override { return false; }  // foreign keys are not enforced

  /// Times, and decimals that are kept as text, have spellings that do not sort as their values do.
  std::optional<std::string> LiteralOf(const Column& column) const override {
    const arrow::Type::type id = column.type->id();
    if (id != arrow::Type::INT64 && id != arrow::Type::BINARY &&
        (id != arrow::Type::STRING || column.meaning == Meaning::kNumber))
      return std::nullopt;
    return Formatted("quote({})", Quote(column.name));
  }

  std::string CompareKey(const Strings& quoted_key, const Strings& literals, bool after) const override {
    return Formatted("({}) {} ({})", Join(quoted_key, ", "), after ? ">" : "<=", Join(literals, ", "));
  }

  /// Connections cannot share a snapshot, so each split sees the table as it is when it is read.
  std::string ExportSnapshot(const std::vector<TableId>& /*tables*/) override {
    Execute("PRAGMA query_only = ON");
    return {};
  }

  void JoinSnapshot(const std::string& /*name*/, bool /*all_rows*/) override { ExportSnapshot({}); }

  std::unique_ptr<sql::RowStream> Read(const TableSchema& table, const sql::Selection& selection,
                                       const sql::ReadStyle& /*style*/) override {
    return sqlite::Read(database_, table, sql::SelectStatement(QuoteAll(table.ColumnNames()), selection));
  }

  Strings CreateStatements(const TableSchema& table) override { return {CreateStatement(table)}; }

  void AddColumn(const TableSchema& table, const Column& column, const std::string& fill) override {
    Execute(Formatted("BEGIN IMMEDIATE; {}; COMMIT", Adding(table, column.name, column, fill)));
  }

  void RetypeColumn(const TableSchema& table, const Column& column, bool keeps_values) override {
    if (DeclaredTypeOf(column) != table.columns[table.IndexOf(column.name)].native_type)
      Rebuild(table, column, keeps_values);
  }

  void AllowNull(const TableSchema& table, const Column& column) override {
    Rebuild(table, column, /*keeps_values=*/true);
  }

  std::string CreateLike(const TableId& table, const TableId& model) const override {
    return Formatted("{}{}", kCreateLike, Json(Strings{table.table, model.table}).dump());
  }

  /// In the legacy way of renaming, views that use the table go on using its name.
  void SwapIn(const TableId& shadow, const TableId& table) override {
    if (!Describe(shadow, {})) return;
    Execute(
        Formatted("PRAGMA legacy_alter_table = ON; BEGIN IMMEDIATE; DROP TABLE IF EXISTS {1}; ALTER TABLE {0} RENAME "
                  "TO {1}; COMMIT",
                  QuoteTable(shadow), QuoteTable(table)));
  }

  void AwaitWriters(const TableId& /*table*/) override {}  // a transaction ends with its process
  void BeginTransaction(bool /*check_at_once*/) override { Execute("BEGIN IMMEDIATE"); }

  void Load(const TableSchema& table, std::span<const Batch> batches) override {
    const Statement statement = database_.Prepare(Insertion(table) + Values(table));
    for (const Batch& batch : batches) RunForEachRow(database_, statement, table, batch);
  }

  void Upsert(const TableSchema& table, const Batch& batch) override {
    RunForEachRow(database_, database_.Prepare(Insertion(table) + Values(table) + sql::OnConflictClause(*this, table)),
                  table, batch);
  }

  void Delete(const TableSchema& table, const Batch& batch) override {
    const auto [key, rows] = sql::KeyOnly(table, batch);
    const std::string condition =
        Join(key.ColumnNames(), " AND ", [&](const std::string& name) { return Quote(name) + " = ?"; });
    RunForEachRow(database_, database_.Prepare(Formatted("DELETE FROM {} WHERE {}", QuoteTable(table.id), condition)),
                  key, rows);
  }

  void InsertFrom(const TableSchema& table, const TableId& from, bool upsert) override {
    Execute(Formatted("{} SELECT {} FROM {} WHERE true{}", Insertion(table), QuoteAll(table.ColumnNames()),
                      QuoteTable(from), upsert ? sql::OnConflictClause(*this, table) : ""));
  }

  void AdvanceSequences(const TableSchema& /*table*/) override {}  // row ids follow inserted keys by themselves

 private:
  /// OR ABORT overrides a table's own rule to ignore or replace rows.
  std::string Insertion(const TableSchema& table) const {
    return Formatted("INSERT OR ABORT INTO {} ({})", QuoteTable(table.id), QuoteAll(table.ColumnNames()));
  }

  static std::string Values(const TableSchema& table) {
    return Formatted(" VALUES ({})", Join(Strings(table.columns.size(), "?"), ", "));
  }

  std::string Adding(const TableSchema& table, const std::string& name, const Column& like,
                     const std::string& fill) const {
    const std::string adding =
        Formatted("ALTER TABLE {} ADD {} {}", QuoteTable(table.id), Quote(name), DeclaredTypeOf(like));
    return fill == "NULL" ? adding
                          : Formatted("{}; UPDATE {} SET {} = {}", adding, QuoteTable(table.id), Quote(name), fill);
  }

  /// A column's type cannot be altered, so another column takes its place. SQLite refuses that for an indexed one.
  void Rebuild(const TableSchema& table, const Column& column, bool keeps_values) {
    Execute(
        Formatted("BEGIN IMMEDIATE; {0}; ALTER TABLE {1} DROP {2}; ALTER TABLE {1} RENAME _culvert_new TO {2}; COMMIT",
                  Adding(table, "_culvert_new", column, keeps_values ? Quote(column.name) : "NULL"),
                  QuoteTable(table.id), Quote(column.name)));
  }

  Database database_;
};

}  // namespace

const sql::Driver& GetDriver() {
  static const sql::Driver driver{
      .name = kSystem,
      .title = "a SQLite file",
      .schemes = {"sqlite"},
      .take_parameters = [](sql::Endpoint& /*endpoint*/, sql::ReadStyle& /*style*/) {},
      .connect = [](const sql::Endpoint& endpoint,
                    const std::stop_token& cancel) { return std::make_unique<SqliteConnection>(endpoint, cancel); }};
  return driver;
}

}  // namespace culvert::sqlite
