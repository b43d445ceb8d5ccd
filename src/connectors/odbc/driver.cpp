#include "connectors/odbc/driver.h"

#include <algorithm>
#include <filesystem>

#include "base/log.h"
#include "connectors/odbc/address.h"
#include "connectors/odbc/catalog.h"
#include "connectors/odbc/dialect.h"
#include "connectors/odbc/rows.h"
#include "connectors/sql/statements.h"

namespace culvert::odbc {
namespace {

using sql::kCreateLike;

bool IsKey(const TableSchema& table, const std::string& name) { return std::ranges::contains(table.primary_key, name); }

class OdbcConnection final : public sql::Connection {
 public:
  OdbcConnection(const sql::Endpoint& endpoint, const std::stop_token& cancel)
      : link_(endpoint, cancel),
        dialect_(Dialect::Of(link_.TextInfo(SQL_DBMS_NAME))),
        quote_((std::string(Trim(link_.TextInfo(SQL_IDENTIFIER_QUOTE_CHAR))) + '"').front()),
        database_(endpoint.database.empty() ? link_.TextInfo(SQL_DATABASE_NAME) : endpoint.database) {
    sql::Endpoint tuned = endpoint;
    tuned.parameters.insert_range(dialect_.attributes);
    if (tuned.parameters != endpoint.parameters) link_ = Link(tuned, cancel);
    if (database_.empty()) database_ = "default";
    if (const auto rows = endpoint.parameters.find(kFetchRows); rows != endpoint.parameters.end())
      fetch_rows_ = ToInteger(rows->second).value_or(0);
    for (const auto& sql : dialect_.session) Run(sql);
  }

  std::vector<Strings> Query(const std::string& sql) override {
    if (!sql.starts_with(kCreateLike)) return Run(sql);
    const std::vector<TableId> ids = Json::parse(sql.substr(kCreateLike.size()));
    CreateShadow(ids.at(0), ids.at(1));
    return {};
  }

  void ExecuteEach(const Strings& statements) override {
    for (const auto& statement : statements) Run(statement);
  }

  std::string Quote(std::string_view name) const override { return QuoteDoubling(name, quote_); }

  std::string QuoteTable(const TableId& table) const override {
    return (table.schema.empty() ? "" : Quote(table.schema) + ".") + Quote(table.table);
  }

  TextColumn Literals(const arrow::Array& values) const override { return dialect_.Literals(values); }

  TableId DefaultPlace() override {
    try {
      if (!schema_)
        schema_ = link_.MaskInfo(SQL_SCHEMA_USAGE) == 0 ? "" : Trim(Run(dialect_.default_schema).at(0).at(0));
    } catch (const Error& error) {
      if (dialect_.is_known || error.retryable()) throw;
      schema_ = "";
    }
    return {.database = database_, .schema = schema_.value_or("")};
  }

  std::vector<sql::ListedTable> ListTables(const std::string& /*pattern*/) override {
    const std::string schema = DefaultPlace().schema;
    std::vector<sql::ListedTable> tables = FindTables(link_);
    for (auto& table : tables) {
      table.id.database = database_;
      table.is_default = schema.empty() || table.id.schema == schema;
    }
    return tables;
  }

  std::optional<sql::TableInfo> Describe(const TableId& table, const sql::ReadStyle& style) override {
    const std::vector<sql::ListedTable> found = FindTables(link_, table);
    if (found.empty()) return std::nullopt;
    sql::TableInfo info{.schema = {.id = table, .columns = Columns("SELECT * FROM " + QuoteTable(table), style)},
                        .is_view = !found[0].is_base,
                        .has_triggers = true};  // ODBC cannot tell
    if (!info.is_view) AddConstraints(link_, info.schema);
    return info;
  }

  TableSchema DescribeQuery(const std::string& query, const sql::ReadStyle& style) override {
    return {.id = TableId{}, .columns = Columns(query, style)};
  }

  bool IsReferenced(const TableId& table) override { return HasReferences(link_, table); }

  /// A literal of text may compare by another collation than its column, so only numbers cut a table.
  std::optional<std::string> LiteralOf(const Column& column) const override {
    const bool is_number = arrow::is_integer(column.type->id()) || arrow::is_decimal(column.type->id()) ||
                           column.meaning == Meaning::kNumber;
    return is_number ? std::optional(Quote(column.name)) : std::nullopt;
  }

  bool IsOrdered(const Column& column) const override {
    return LiteralOf(column) || arrow::is_temporal(column.type->id());
  }

  std::string CompareKey(const Strings& quoted_key, const Strings& literals, bool after) const override {
    std::string condition = Formatted("{} {} {}", quoted_key.back(), after ? ">" : "<=", literals.back());
    for (size_t i = quoted_key.size() - 1; i-- > 0;)
      condition = Formatted("{0} {1}= {2} AND ({0} {1} {2} OR ({3}))", quoted_key[i], after ? '>' : '<', literals[i],
                            condition);
    return condition;
  }

  /// Connections cannot share a snapshot, so each split sees the table as it is when it is read.
  std::string ExportSnapshot(const std::vector<TableId>& /*tables*/) override { return {}; }
  void JoinSnapshot(const std::string& /*name*/, bool /*all_rows*/) override {}

  std::unique_ptr<sql::RowStream> Read(const TableSchema& table, const sql::Selection& selection,
                                       const sql::ReadStyle& /*style*/) override {
    const std::string columns = Join(table.columns, ", ", [&](const Column& column) {
      const std::string value = Fill(IsInstant(*column.type) ? dialect_.instant_in_utc : "{0}", Quote(column.name));
      return arrow::is_temporal(column.type->id()) ? Fill(dialect_.date_as_text, value) : value;
    });
    const std::string query = !selection.verbatim.empty() && columns == QuoteAll(table.ColumnNames())
                                  ? selection.verbatim
                                  : sql::SelectStatement(columns, selection);
    return ReadRows(link_, table, query, fetch_rows_, dialect_.can_refetch);
  }

  Strings CreateStatements(const TableSchema& table) override {
    Strings statements;
    if (!dialect_.create_schema.empty() && !table.id.schema.empty() && table.id.schema != DefaultPlace().schema)
      statements.push_back(About(dialect_.create_schema, {.table = table.id.schema}));
    statements.push_back(
        Definition(table, [&](const Column& column, bool is_key) { return dialect_.TypeOf(column, is_key); }));
    return statements;
  }

  void AddColumn(const TableSchema& table, const Column& column, const std::string& fill) override {
    Run(Formatted("ALTER TABLE {} ADD {} {}", QuoteTable(table.id), Quote(column.name),
                  dialect_.TypeOf(column, /*is_key=*/false)));
    if (fill != "NULL") Run(Formatted("UPDATE {} SET {} = {}", QuoteTable(table.id), Quote(column.name), fill));
  }

  void RetypeColumn(const TableSchema& table, const Column& column, bool keeps_values) override {
    if (!keeps_values) Run(Formatted("UPDATE {} SET {} = NULL", QuoteTable(table.id), Quote(column.name)));
    Alter(dialect_.retype, table, column, dialect_.TypeOf(column, IsKey(table, column.name)));
  }

  void AllowNull(const TableSchema& table, const Column& column) override {
    Alter(dialect_.allow_null, table, column, column.native_type);
  }

  void RenameColumn(const TableId& table, const std::string& old_name, const std::string& name) override {
    if (!dialect_.renames_by_procedure) return Connection::RenameColumn(table, old_name, name);
    Run(Formatted("EXEC sp_rename {}, {}, 'COLUMN'", dialect_.TextLiteral(QuoteTable(table) + "." + Quote(old_name)),
                  dialect_.TextLiteral(name)));
  }

  /// No SQL for this is common to databases, and the model may not exist yet.
  std::string CreateLike(const TableId& table, const TableId& model) const override {
    return Formatted("{}{}", kCreateLike, Json(std::vector{table, model}).dump());
  }

  std::string DropStatement(const TableId& table) const override { return About(dialect_.drop_table, table); }

  void SwapIn(const TableId& shadow, const TableId& table) override {
    if (FindTables(link_, shadow).empty()) return;
    link_.Begin();
    Run(DropStatement(table));
    Run(Fill(dialect_.rename_table, QuoteTable(shadow), dialect_.TextLiteral(QuoteTable(shadow)), Quote(table.table),
             dialect_.TextLiteral(table.table)));
    Commit();
  }

  void AwaitWriters(const TableId& table) override {
    link_.Begin();
    Run(About(dialect_.await_writers, table));
    RollBack();
  }

  void BeginTransaction(bool /*check_at_once*/) override { link_.Begin(); }
  void Commit() override { link_.End(/*commits=*/true); }
  void RollBack() override { link_.End(/*commits=*/false); }

  void AtSavepoint(SavepointStep step, const std::string& name) override {
    const std::string& ending = step == SavepointStep::kRollBack ? dialect_.roll_back_to : dialect_.release_savepoint;
    Run(Fill(step == SavepointStep::kSet ? dialect_.set_savepoint : ending, name));
  }

  std::string OneRow(const std::string& order, int64_t skipped) const override {
    const std::string& by = order.empty() ? dialect_.any_order : order;
    return Formatted("{}{} OFFSET {} ROWS FETCH NEXT 1 ROWS ONLY", by.empty() ? "" : " ORDER BY ", by, skipped);
  }

  void Load(const TableSchema& table, std::span<const Batch> batches) override {
    RowSql sql;
    const std::string values = Join(table.ColumnNames(), ", ", Marking(table, sql.marks));
    sql.text =
        Formatted("INSERT INTO {} ({}) VALUES ({})", QuoteTable(table.id), QuoteAll(table.ColumnNames()), values);
    if (dialect_.joins_inserts) sql.further_row = Formatted(", ({})", values);
    Write(sql, table, batches);
  }

  /// Each parameter stands beside its column, which tells the server its type.
  void Upsert(const TableSchema& table, const Batch& batch) override {
    RowSql sql;
    sql.text = Merge(table, dialect_.one_row_table, Marking(table, sql.marks));
    Write(sql, table, {&batch, 1});
  }

  void Delete(const TableSchema& table, const Batch& batch) override {
    const auto [key, rows] = sql::KeyOnly(table, batch);
    RowSql sql;
    const std::string condition = Pairs(key.ColumnNames(), "", " AND ", Marking(key, sql.marks));
    sql.text = Formatted("DELETE FROM {} WHERE {}", QuoteTable(table.id), condition);
    RunForEachRow(link_, dialect_, sql, key, {&rows, 1});
  }

  void InsertFrom(const TableSchema& table, const TableId& from, bool upsert) override {
    const std::string sql = upsert ? Merge(table, QuoteTable(from) + " culvert_new",
                                           [&](const std::string& name) { return "culvert_new." + Quote(name); })
                                   : Formatted("INSERT INTO {0} ({1}) SELECT {1} FROM {2}", QuoteTable(table.id),
                                               QuoteAll(table.ColumnNames()), QuoteTable(from));
    AllowIdentity(table);
    Run(sql);
  }

  void AdvanceSequences(const TableSchema& /*table*/) override {}  // SQL Server's follow; ODBC cannot find others

 private:
  using ValueOf = std::function<std::string(const std::string& column)>;

  std::vector<Strings> Run(const std::string& sql) const {
    if (sql.empty()) return {};
    const Statement statement(link_);
    statement.Execute(sql);
    return statement.Rows();
  }

  std::vector<Column> Columns(const std::string& query, const sql::ReadStyle& style) const {
    std::vector<Column> columns = ColumnsOf(link_, query, style);
    for (Column& column : columns) {
      if (column.length == dialect_.made_up_length) column.length = 0;
    }
    return columns;
  }

  std::string About(const std::string& pattern, const TableId& table) const {
    return Fill(pattern, QuoteTable(table), pattern.contains("{1}") ? dialect_.TextLiteral(QuoteTable(table)) : "");
  }

  void Alter(const std::string& pattern, const TableSchema& table, const Column& column, const std::string& type) {
    Run(Fill(pattern, QuoteTable(table.id), Quote(column.name), type,
             std::string(column.nullable ? "NULL" : "NOT NULL")));
  }

  std::string Definition(const TableSchema& table,
                         const std::function<std::string(const Column&, bool is_key)>& type_of) const {
    Strings parts;
    for (const Column& column : table.columns) {
      const bool is_key = IsKey(table, column.name) || std::ranges::any_of(table.keys, [&](const Key& key) {
                            return std::ranges::contains(key.columns, column.name);
                          });
      const bool takes_null = column.nullable || (dialect_.empty_is_null && arrow::is_binary_like(column.type->id()));
      parts.push_back(Formatted("{} {}{}", Quote(column.name), type_of(column, is_key), takes_null ? "" : " NOT NULL"));
    }
    if (!table.primary_key.empty()) parts.push_back(Formatted("PRIMARY KEY ({})", QuoteAll(table.primary_key)));
    for (const Key& key : table.keys) {  // SQL Server takes two NULLs for a repeated value
      if (std::ranges::none_of(table.IndexesOf(key.columns),
                               [&](size_t column) { return table.columns[column].nullable; }))
        parts.push_back(Formatted("UNIQUE ({})", QuoteAll(key.columns)));
    }
    return Formatted("CREATE TABLE {} ({})", QuoteTable(table.id), Join(parts, ", "));
  }

  /// It has the model's keys; what the model would fill in by itself may be NULL.
  void CreateShadow(const TableId& id, const TableId& model) {
    const auto info = Describe(model, {});
    if (!info) throw Error(Code::kFailed, Formatted("table '{}' is gone", model.ToString()));
    TableSchema shadow = info->schema;
    shadow.id = id;
    for (Column& column : shadow.columns)
      column.nullable |= (column.default_value || column.auto_increment) && !IsKey(shadow, column.name);
    Run(Definition(shadow, [&](const Column& column, bool is_key) {
      // Text may stand for a type that has no equal here, whose values the model takes only from its like.
      const bool keeps_name = column.type->id() == arrow::Type::STRING && !Lower(column.native_type).contains("char");
      return keeps_name ? column.native_type : dialect_.TypeOf(column, is_key);
    }));
  }

  static ValueOf Marking(const TableSchema& table, std::vector<size_t>& marks) {
    return [&](const std::string& name) {
      marks.push_back(table.IndexOf(name));
      return "?";
    };
  }

  std::string Pairs(const Strings& names, const std::string& owner, const char* separator,
                    const ValueOf& value_of) const {
    return Join(names, separator,
                [&](const std::string& name) { return Formatted("{}{} = {}", owner, Quote(name), value_of(name)); });
  }

  /// Calls `value_of` in the order of the text.
  std::string Merge(const TableSchema& table, const std::string& from, const ValueOf& value_of) const {
    Strings others = table.ColumnNames();
    std::erase_if(others, [&](const std::string& name) { return IsKey(table, name); });
    std::string sql = Formatted("MERGE INTO {} culvert_old USING {} ON ({})", QuoteTable(table.id), from,
                                Pairs(table.primary_key, "culvert_old.", " AND ", value_of));
    if (!others.empty()) sql += " WHEN MATCHED THEN UPDATE SET " + Pairs(others, "", ", ", value_of);
    return Formatted("{} WHEN NOT MATCHED THEN INSERT ({}) VALUES ({}){}", sql, QuoteAll(table.ColumnNames()),
                     Join(table.ColumnNames(), ", ", value_of), dialect_.merge_end);
  }

  /// Only one table of a session may be allowed it.
  void AllowIdentity(const TableSchema& table) {
    const bool has_identity = std::ranges::any_of(table.columns, &Column::auto_increment);
    if (identity_table_ == table.id && has_identity) return;
    if (!identity_table_.table.empty()) Run(About(dialect_.forbid_identity, std::exchange(identity_table_, {})));
    if (!has_identity) return;
    Run(About(dialect_.allow_identity, table.id));
    identity_table_ = table.id;
  }

  void Write(const RowSql& sql, const TableSchema& table, std::span<const Batch> batches) {
    for (const Batch& batch : dialect_.empty_is_null ? batches : std::span<const Batch>())
      WarnOfEmptyValues(table, batch);
    AllowIdentity(table);
    RunForEachRow(link_, dialect_, sql, table, batches);
  }

  void WarnOfEmptyValues(const TableSchema& table, const Batch& batch) {
    for (const auto& [column, values] : std::views::zip(table.columns, batch.rows->columns())) {
      const std::string name = table.id.ToString() + "." + column.name;
      if (!arrow::is_binary_like(values->type_id()) || warned_.contains(name)) continue;
      if (std::ranges::none_of(CellsOf(*values), [](Cell cell) { return !IsNull(cell) && cell.empty(); })) continue;
      LogWarning("{} gets empty values, which this database stores as NULL", *warned_.insert(name).first);
    }
  }

  Link link_;
  const Dialect& dialect_;
  char quote_;
  std::string database_;
  std::optional<std::string> schema_;
  int64_t fetch_rows_ = 0;
  TableId identity_table_;
  std::set<std::string> warned_;
};

sql::Driver MakeDriver() {
  // The driver manager that comes with culvert would look only in its own folder.
  if (std::error_code error; std::filesystem::exists("/etc/odbcinst.ini", error))
    setenv("ODBCSYSINI", "/etc", /*replace=*/0);
  return {.name = kSystem,
          .title = "SQL Server, Oracle or another database with an ODBC driver",
          .schemes = {"sqlserver", "mssql", "oracle", "odbc"},
          .default_port = 1433,
          .has_schemas = true,
          .take_parameters = [](sql::Endpoint& /*endpoint*/, sql::ReadStyle& /*style*/) {},
          .connect = [](const sql::Endpoint& endpoint,
                        const std::stop_token& cancel) { return std::make_unique<OdbcConnection>(endpoint, cancel); },
          .read_endpoint = ReadAddress};
}

}  // namespace

const sql::Driver& GetDriver() {
  static const sql::Driver driver = MakeDriver();
  return driver;
}

}  // namespace culvert::odbc
