#include <algorithm>

#include "api/declared_schema.h"
#include "api/scheduled.h"
#include "base/formatted.h"
#include "base/log.h"
#include "connectors/sql/cursor.h"
#include "connectors/sql/register.h"
#include "connectors/sql/splitter.h"
#include "connectors/sql/table_choice.h"

namespace culvert::sql {
namespace {

constexpr int64_t kGuessedRowBytes = 200;

constexpr Option kTables{
    .key = "tables",
    .type = OptionType::kList,
    .help = "Tables to read, as `table`, `schema.table` or `database.schema.table`; `*` is allowed.",
    .aliases = "table,table_path"};
constexpr Option kQuery{.key = "query", .help = "A query to read. Beside a table, it takes that table's name and key."};
constexpr Option kPartitionColumn{
    .key = "partition_column",
    .help = "Read in ranges of this column instead of the key; the only way to split a query."};
constexpr Option kPartitionCount{.key = "partition_num",
                                 .type = OptionType::kInteger,
                                 .fallback = "10",
                                 .help = "How many such ranges.",
                                 .role = OptionRole::kTuning,
                                 .min = 1,
                                 .max = 100'000};
constexpr Option kLowerBound{.key = "partition_lower_bound",
                             .help = "Leave out rows whose partition column is below this number."};
constexpr Option kUpperBound{.key = "partition_upper_bound",
                             .help = "Leave out rows whose partition column is above this number."};
constexpr Option kTableList{.key = "table_list",
                            .type = OptionType::kTree,
                            .help = "A list of blocks with `table_path`, `query` and the partition options."};
constexpr Option kExcludeTables{
    .key = "exclude_tables", .type = OptionType::kList, .help = "Tables to leave out; `*` is allowed."};
constexpr Option kWhere{.key = "where_condition", .help = "A filter for every table, starting with the word `where`."};
constexpr Option kSplitRows{.key = "split.size",
                            .type = OptionType::kInteger,
                            .help = "Rows in a split; by default about 8 MB of them.",
                            .role = OptionRole::kTuning,
                            .min = 1,
                            .max = 1'000'000'000};
constexpr Option kTextColumns{.key = "text_columns",
                              .type = OptionType::kList,
                              .help = "Columns to read as the server prints them; `*` is allowed."};
constexpr Option kZeroDates{.key = "zero_dates",
                            .fallback = "error",
                            .help = "What MySQL's 0000-00-00 and 2024-00-15 become.",
                            .choices = "error,null"};
constexpr Option kTinyBoolean{.key = "tinyint1_as_boolean",
                              .type = OptionType::kBoolean,
                              .fallback = "false",
                              .help = "Read MySQL's tinyint(1) as boolean."};

OptionTable RequestOptions() { return {kTables, kQuery, kPartitionColumn, kPartitionCount, kLowerBound, kUpperBound}; }

/// Some tables, or one query.
struct Request {
  Strings tables;
  std::string query;
  std::string partition_column;
  int64_t partitions = 0;
  std::string lower_bound;
  std::string upper_bound;

  Request() = default;
  explicit Request(const Options& options)
      : tables(options.List(kTables)),
        query(Trim(options.String(kQuery))),
        partition_column(options.String(kPartitionColumn)),
        partitions(options.Integer(kPartitionCount)),
        lower_bound(options.String(kLowerBound)),
        upper_bound(options.String(kUpperBound)) {
    while (query.ends_with(';')) query = std::string(Trim(query.substr(0, query.size() - 1)));
    if (tables.empty() && query.empty()) {
      throw options.Mistake(kTables, "this source names no table and no query",
                            "set 'tables' or 'query' (--table NAME or --query SQL)");
    }
    if (!query.empty() && (tables.size() > 1 || Join(tables, "").contains('*')))
      throw options.Mistake(kQuery, "a query goes with at most one table");
    for (const Option& bound : {kLowerBound, kUpperBound}) {
      if (!options.Has(bound) || (IsJsonNumber(options.String(bound)) && !partition_column.empty())) continue;
      throw options.Mistake(bound, Formatted("'{}' must be a number, and needs 'partition_column'", bound.key));
    }
  }
};

std::string ShapeOf(const TableSchema& table) {
  return StableHash(
      Join(table.columns, "\n", [](const Column& column) { return column.name + " " + TypeName(column); }) +
      Join(table.primary_key, "\n"));
}

class SqlReader final : public Reader {
 public:
  SqlReader(std::unique_ptr<Connection> connection, const SourceCatalog& catalog, const ReadStyle& style)
      : connection_(std::move(connection)), catalog_(catalog), style_(style) {
    style_.native_values = catalog.details.at("native_values");
  }

  void Open(const Split& split) override {
    const Scan scan = catalog_.details.at("scans").at(split.table);
    if (table_ != split.table) {
      connection_->JoinSnapshot(split.spec.at("snapshot"), /*all_rows=*/scan.query.empty() && !scan.is_view);
      if (!scan.window.empty())
        sieve_.emplace(catalog_.details.at("cursors").at(split.table), catalog_.tables[split.table]);
    }
    table_ = split.table;
    is_window_ = split.spec.contains("window");
    const std::string where = AllOf({is_window_ ? scan.window : scan.filter, split.spec.at("where")});
    InTable([&] {
      rows_ = connection_->Read(catalog_.tables[table_],
                                {scan.from, where, scan.is_whole_query && where.empty() ? scan.query : ""}, style_);
    });
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point /*deadline*/) override {
    std::optional<CheckedBatch> rows;
    InTable([&] { rows = rows_->Next(); });
    if (rows) return sieve_ ? sieve_->Sift(*rows, is_window_) : std::move(*rows);
    rows_.reset();
    return End{};
  }

 private:
  template <typename Step>
  void InTable(const Step& step) const {
    try {
      step();
    } catch (const Error& error) {
      throw error.Within("reading " + catalog_.tables[table_].id.ToString());
    }
  }

  std::unique_ptr<Connection> connection_;
  const SourceCatalog& catalog_;
  ReadStyle style_;
  size_t table_ = std::numeric_limits<size_t>::max();
  std::unique_ptr<RowStream> rows_;
  std::optional<CursorSieve> sieve_;
  bool is_window_ = false;
};

class SqlSource final : public Source, public IncrementalSource, public SeparableSource {
 public:
  SqlSource(Server server, ReadStyle style, const Options& options)
      : server_(std::move(server)),
        style_(std::move(style)),
        excluded_(options.List(kExcludeTables)),
        name_(options.String(kOutputNameOption)),
        split_rows_(options.Integer(kSplitRows)),
        cursor_(options) {
    options.ExcludeEachOther(kTableList, kTables);
    options.ExcludeEachOther(kTableList, kQuery);
    const ConfigNode* list = options.Node(kTableList);
    for (const auto& block : list != nullptr ? list->children : std::vector<ConfigNode>())
      requests_.emplace_back(options.Nested(block, RequestOptions()));
    if (requests_.empty()) requests_.emplace_back(options);
    ReadStyleFrom(options, style_);
    const std::string where(Trim(options.String(kWhere)));
    if (!where.empty() && !Lower(where).starts_with("where"))
      throw options.Mistake(kWhere, "'where_condition' must start with the word 'where'");
    if (!where.empty()) filter_ = where.substr(5);
    if (options.Has(kDatabase)) server_.endpoint.database = options.String(kDatabase);
    const Strings& first = requests_[0].tables;
    if (server_.driver->has_schemas && !first.empty() && !ParseTablePath(first[0]).schema.empty())
      server_.endpoint.database = ParseTablePath(first[0]).database;
  }

  SqlSource(Server server, ReadStyle style, std::vector<TableId> tables)
      : server_(std::move(server)), style_(std::move(style)), split_rows_(0), requests_(1), given_(std::move(tables)) {}

  SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const override {
    const auto connection = server_.Connect(context);
    ReadStyle style = style_;
    style.native_values = wishes.native_system == server_.driver->name;
    TableFinder finder(*connection);
    SourceCatalog catalog;
    std::vector<Scan> scans;
    for (const auto& request : requests_) {
      for (const auto& id : Choose(finder, request, /*lists_missing=*/false)) {
        TableInfo info = Describe(*connection, id, request.query, style);
        scans.push_back(PlanScan(*connection, context, request, info));
        scans.back().is_whole_query = !request.query.empty() && wishes.excluded_columns.empty();
        catalog.estimated_rows += info.estimated_rows;
        catalog.tables.push_back(std::move(info.schema));
      }
    }
    if (catalog.tables.empty()) throw Error(Code::kJob, "every table that was chosen is also excluded");
    const std::vector<TableSchema> whole = catalog.tables;
    wishes.Exclude(catalog.tables);
    if (!memory_.is_null()) catalog.details["cursors"] = AdvanceCursors(*connection, style, whole, catalog, scans);
    catalog.details["scans"] = scans;
    catalog.details["native_values"] = style.native_values;
    return catalog;
  }

  std::unique_ptr<Source> Since(const Json& memory, bool may_repeat) const override {
    if (cursor_.column.empty()) return nullptr;
    auto source = std::make_unique<SqlSource>(*this);
    source->memory_ = memory;
    source->may_repeat_ = may_repeat;
    return source;
  }

  Json MemoryAfter(const SourceCatalog& catalog) const override {
    Json memory = Json::object();
    for (const auto& [index, key] : std::views::enumerate(MemoryKeys(IdsOf(catalog))))
      memory[key] = catalog.details.at("cursors").at(index).at("after");
    return memory;
  }

  std::vector<TableId> ListTables(const RunContext& context) const override {
    const auto connection = server_.Connect(context);
    TableFinder finder(*connection);
    std::vector<TableId> tables;
    for (const auto& request : requests_) tables.append_range(Choose(finder, request, /*lists_missing=*/true));
    return tables;
  }

  std::unique_ptr<Source> Only(std::vector<TableId> tables) const override {
    auto source = std::make_unique<SqlSource>(*this);
    source->only_ = std::move(tables);
    return source;
  }

  void CheckUnchanged(const RunContext& context, const SourceCatalog& catalog) const override {
    const auto connection = server_.Connect(context);
    ReadStyle style = style_;
    style.native_values = catalog.details.at("native_values");
    for (size_t i = 0; i < catalog.tables.size(); ++i) {
      const Scan scan = catalog.details.at("scans").at(i);
      const TableId& id = catalog.tables[i].id;
      if (ShapeOf(Describe(*connection, id, scan.query, style).schema) == scan.shape) continue;
      throw Error(Code::kJob, Formatted("the columns of '{}' have changed since the run began", id.ToString()));
    }
  }

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& context, const SourceCatalog& catalog,
                                             const Json& position) const override {
    return std::make_unique<Splitter>(server_.Connect(context), context, catalog, position);
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<SqlReader>(server_.Connect(context), catalog, style_);
  }

 private:
  static std::vector<TableId> IdsOf(const SourceCatalog& catalog) {
    return {std::from_range, catalog.tables | std::views::transform(&TableSchema::id)};
  }

  Json AdvanceCursors(Connection& connection, const ReadStyle& style, const std::vector<TableSchema>& whole,
                      SourceCatalog& catalog, std::vector<Scan>& scans) const {
    Json steps = Json::array();
    for (const auto& key : MemoryKeys(IdsOf(catalog))) {
      const size_t table = steps.size();
      if (memory_.contains(key)) catalog.estimated_rows = 0;
      try {
        steps.push_back(AdvanceCursor(connection, style, cursor_, whole[table], catalog.tables[table],
                                      memory_.value(key, CursorMemory()), may_repeat_, scans[table]));
      } catch (const Error& error) {
        throw error.Within("the cursor of " + key);
      }
    }
    return steps;
  }

  bool IsWanted(const TableId& id) const { return only_.empty() || std::ranges::contains(only_, id); }

  /// A query of no table, and a name that finds none, get an id with only a name.
  std::vector<TableId> Choose(TableFinder& finder, const Request& request, bool lists_missing) const {
    if (!given_.empty()) return given_;
    std::vector<TableId> chosen;
    const auto add = [&](const TableId& id) {
      if (IsWanted(id) && !std::ranges::contains(chosen, id)) chosen.push_back(id);
    };
    if (request.tables.empty()) add({.table = name_.empty() ? "query" : name_});
    for (const auto& name : request.tables) {
      try {
        for (const auto& id : finder.Find(name)) {
          const auto excludes = [&](const std::string& pattern) { return TableFinder::Excludes(pattern, id); };
          if (std::ranges::none_of(excluded_, excludes)) add(id);
        }
      } catch (const Error& error) {
        if (error.code() != Code::kJob || (!lists_missing && IsWanted({.table = name}))) throw;
        add({.table = name});
      }
    }
    return chosen;
  }

  static TableInfo Describe(Connection& connection, const TableId& id, const std::string& query,
                            const ReadStyle& style) {
    std::optional<TableInfo> table = id.database.empty() ? TableInfo{} : connection.Describe(id, style);
    if (!table) throw Error(Code::kJob, Formatted("there is no table '{}'", id.ToString()));
    if (query.empty()) return *table;
    TableInfo result{.schema = connection.DescribeQuery(query, style)};
    result.schema.id = id;
    const Strings names = result.schema.ColumnNames();
    if (names.empty()) throw Error(Code::kJob, "the query returns no columns");
    for (const auto& name : names) {
      if (std::ranges::count(names, name) > 1)
        throw Error(Code::kJob, Formatted("the query has two columns called '{}'", name), "rename one with AS");
    }
    const Strings& key = table->schema.primary_key;
    if (std::ranges::all_of(key, [&](const std::string& name) { return std::ranges::contains(names, name); }))
      result.schema.primary_key = key;
    return result;
  }

  Scan PlanScan(const Connection& connection, const RunContext& context, const Request& request,
                const TableInfo& info) const {
    const TableSchema& table = info.schema;
    Scan scan{.query = request.query,
              .is_view = info.is_view,
              .from = request.query.empty() ? connection.QuoteTable(table.id) : Formatted("({}\n) q", request.query),
              .filter = filter_,
              .ranges = request.partitions,
              .pages = info.pages,
              .row_bytes = info.estimated_rows > 0 ? std::max<int64_t>(info.estimated_bytes / info.estimated_rows, 32)
                                                   : kGuessedRowBytes,
              .split_rows = split_rows_,
              .shape = ShapeOf(table)};
    const Strings identity = request.query.empty() ? IdentityOf(table) : Strings{};
    if (!request.partition_column.empty()) {
      const std::string& column = table.columns[table.IndexOf(request.partition_column)].name;
      const auto bound = [&](const char* sign, const std::string& number) {
        return number.empty() ? "" : connection.Quote(column) + sign + number;
      };
      const std::string bounds = AllOf({bound(" >= ", request.lower_bound), bound(" <= ", request.upper_bound)});
      if (!bounds.empty())
        LogInfo("rows of {} outside the partition bounds are left out, as in SeaTunnel", table.id.ToString());
      scan.filter = AllOf({filter_, bounds});
      if (identity != Strings{column} && UseKey(connection, table, {column}, scan)) scan.cut = Scan::Cut::kByColumn;
    }
    if (scan.cut != Scan::Cut::kNone) return scan;
    // Pages are read faster than an index, so they come first when no checkpoint could use a key.
    if ((context.checkpoints || info.pages == 0) && UseKey(connection, table, identity, scan)) {
      scan.cut = Scan::Cut::kByKey;
    } else if (info.pages > 0) {
      scan.cut = Scan::Cut::kByPage;
    }
    return scan;
  }

  Server server_;
  ReadStyle style_;
  Strings excluded_;
  std::string name_;
  int64_t split_rows_;
  CursorSettings cursor_;
  Json memory_;  ///< Null unless the cursor is followed.
  bool may_repeat_ = false;
  std::vector<TableId> only_;
  std::string filter_;
  std::vector<Request> requests_;
  std::vector<TableId> given_;  ///< In place of those that a request names.
};

}  // namespace

OptionTable ReadStyleOptions() { return {kTextColumns, kZeroDates, kTinyBoolean}; }

void ReadStyleFrom(const Options& options, ReadStyle& style) {
  style.text_columns = options.List(kTextColumns);
  style.zero_dates_are_null |= options.String(kZeroDates) == "null";
  style.tinyint1_is_boolean |= options.Boolean(kTinyBoolean);
}

OptionTable SourceOptions() {
  return EndpointOptions() + RequestOptions() + OptionTable{kTableList, kExcludeTables, kWhere, kSplitRows} +
         CursorSettings::Table() + ReadStyleOptions() +
         IgnoredOptions("fetch_size, split.*, use_select_count, skip_analyze, decimal_type_narrowing");
}

std::unique_ptr<Source> MakeSource(Server server, ReadStyle style, const Options& options) {
  return std::make_unique<SqlSource>(std::move(server), std::move(style), options);
}

std::unique_ptr<Source> MakeTableSource(Server server, ReadStyle style, std::vector<TableId> tables) {
  return std::make_unique<SqlSource>(std::move(server), std::move(style), std::move(tables));
}

}  // namespace culvert::sql
