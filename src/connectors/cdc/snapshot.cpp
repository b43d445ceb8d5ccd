#include "connectors/cdc/snapshot.h"

#include <algorithm>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "connectors/cdc/key_ranges.h"
#include "connectors/cdc/output.h"
#include "connectors/cdc/rewind.h"
#include "connectors/cdc/tables.h"
#include "connectors/sql/splitter.h"
#include "data/pick_rows.h"

namespace culvert::cdc {
namespace {

/// The attempt starts again, and the revision before it sees what became of the table.
Error Altered(const TableId& table, const std::string& sign) {
  return {Code::kTransient, Formatted("'{}' was altered during its snapshot: {}", table.ToString(), sign)};
}

template <typename Step>
auto InTable(const TableId& table, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw error.code() == Code::kJob ? Altered(table, error.what()) : error.Within("reading " + table.ToString());
  }
}

class ChunkEnumerator final : public Enumerator {
 public:
  ChunkEnumerator(const Dialect& dialect, const RunContext& context, Capture capture)
      : capture_(std::move(capture)), order_(capture_.CopyOrder()), server_(dialect.Reach(context)) {
    if (order_.empty()) return;
    auto connection = server_.Connect(context);
    if (!capture_.position.is_null()) dialect.CheckHas(context, server_, capture_.position);
    if (!capture_.position.is_null() && !capture_.replays) OpenView(dialect, context, *connection);
    std::vector<sql::Scan> scans;
    for (const size_t index : order_) {
      const Captured& table = capture_.tables[index];
      if (capture_.replays && !table.segments.empty() && table.segments[0].mark != capture_.position)
        dialect.CheckHas(context, server_, table.segments[0].mark);
      sql::Scan& scan = scans.emplace_back(
          sql::Scan{.from = connection->QuoteTable(table.logged.id),
                    .row_bytes = table.rows > 0 ? std::max<int64_t>(table.bytes / table.rows, 32) : 200,
                    .split_rows = dialect.settings().split_rows});
      if (table.has_index && sql::UseKey(*connection, table.logged, table.logged.primary_key, scan))
        scan.cut = sql::Scan::Cut::kByKey;
    }
    splitter_.emplace(std::move(connection), context,
                      SourceCatalog{.details = {{"scans", scans}, {"shares_snapshot", false}}},
                      Json{{"table", 0}, {"after", capture_.tables[order_[0]].copied_up_to}});
  }

  std::variant<Split, Idle, End> Next() override {
    const size_t done = Position().at("table");
    is_done_ = done == order_.size();
    if (is_done_ && capture_.position.is_null()) return End{};
    if (is_done_ || !splitter_) return Idle{};
    Split split = std::get<Split>(InTable(capture_.tables[order_[done]].logged.id, [&] { return splitter_->Next(); }));
    split.table = order_[split.table];
    split.spec.update({{"host", server_.endpoint.host},
                       {"port", server_.endpoint.port},
                       {"mark", view_.mark},
                       {"snapshot", view_.name}});
    return split;
  }

  std::optional<Json> Snapshot() const override { return Position(); }
  bool awaits_revision() const override { return is_done_ && !capture_.position.is_null(); }

 private:
  Json Position() const {
    Json position = splitter_ ? splitter_->Snapshot().value_or(Json()) : Json{{"table", 0}, {"after", Strings()}};
    position["mark"] = view_.mark;
    return position;
  }

  /// The log is not looked at before the mark, so the tables must still be as the last revision found them.
  void OpenView(const Dialect& dialect, const RunContext& context, sql::Connection& connection) {
    view_ = dialect.OpenView(context, server_, capture_);
    FailPoint("cdc.view_opened");
    for (const size_t index : order_) {
      const Captured& table = capture_.tables[index];
      Obstacles ignored;
      const auto now = InTable(table.logged.id, [&] {
        return TableScout(dialect, connection, capture_).Describe(table.logged.id, ignored);
      });
      if (!now || !IsUnaltered(table, *now)) throw Altered(table.logged.id, "it has other columns");
    }
  }

  Capture capture_;
  std::vector<size_t> order_;
  sql::Server server_;
  View view_;
  std::optional<sql::Splitter> splitter_;
  bool is_done_ = false;
};

class ChunkReader final : public Reader {
 public:
  ChunkReader(const Dialect& dialect, RunContext context, const SourceCatalog& catalog)
      : dialect_(dialect),
        context_(std::move(context)),
        catalog_(catalog),
        capture_(catalog.details),
        style_(StyleOf(dialect.settings(), capture_)) {}

  void Open(const Split& split) override {
    table_ = split.table;
    read_ = capture_.tables[table_].ColumnsToRead();
    where_ = split.spec.at("where");
    const Json& mark = split.spec.at("mark");
    is_in_view_ = !mark.is_null();
    const std::string view = split.spec.at("snapshot");
    sql::Server server = dialect_.settings().server;
    server.endpoint.host = split.spec.at("host");
    server.endpoint.port = split.spec.at("port");
    const bool is_first = connection_ == nullptr;
    if (is_first) connection_ = server.Connect(context_);
    InTable(read_.id, [&] {
      dialect_.BeginChunk(*connection_, read_.id, is_in_view_ ? std::optional(view) : std::nullopt, is_first);
      CheckColumns();
    });
    if (is_first && is_in_view_ && view.empty()) rewind_.emplace(dialect_, context_, server, capture_, mark);
    InTable(read_.id, [&] {
      for (const auto& old : rewind_ ? rewind_->OldRows(table_) : std::vector<CheckedBatch>())
        old_rows_.push_back(PickRows(old, RowsWhere(dialect_, *connection_, read_, old.batch, where_)));
      rows_ = connection_->Read(read_, {connection_->QuoteTable(read_.id), where_}, style_);
    });
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point /*deadline*/) override {
    std::optional<CheckedBatch> rows;
    if (!old_rows_.empty()) {
      rows = std::move(old_rows_.back());
      old_rows_.pop_back();
    } else {
      rows = InTable(read_.id, [&] { return rows_->Next(); });
      if (rows && rewind_) rows = rewind_->WithoutChanged(table_, read_, *rows);
    }
    if (rows) {
      return ToOutput(dialect_.settings(), capture_.tables[table_], catalog_.tables[table_], std::move(*rows), {},
                      capture_.version);
    }
    rows_.reset();
    dialect_.EndChunk(*connection_, is_in_view_);
    FailPoint("cdc.chunk_read");
    return End{};
  }

 private:
  void CheckColumns() const {
    const std::string query =
        Formatted("SELECT {} FROM {}", connection_->QuoteAll(read_.ColumnNames()), connection_->QuoteTable(read_.id));
    const std::vector<Column> now = connection_->DescribeQuery(query, style_).columns;
    for (size_t i = 0; i < now.size(); ++i) {
      const Column& known = read_.columns[i];
      const bool is_read_as_text = known.type->id() == arrow::Type::STRING && known.length == 0;
      if (is_read_as_text ||
          (now[i].type->Equals(*known.type) && (now[i].length == 0 || now[i].length == known.length)))
        continue;
      throw Error(Code::kJob, Formatted("column '{}' has another type", known.name));
    }
  }

  const Dialect& dialect_;
  RunContext context_;
  const SourceCatalog& catalog_;
  Capture capture_;
  sql::ReadStyle style_;
  std::unique_ptr<sql::Connection> connection_;
  std::optional<Rewind> rewind_;
  size_t table_ = 0;
  TableSchema read_;
  std::string where_;
  bool is_in_view_ = false;
  std::vector<CheckedBatch> old_rows_;
  std::unique_ptr<sql::RowStream> rows_;
};

}  // namespace

std::unique_ptr<Enumerator> MakeChunkEnumerator(const Dialect& dialect, const RunContext& context, Capture capture) {
  return std::make_unique<ChunkEnumerator>(dialect, context, std::move(capture));
}

void RecordCopied(const Json& position, Capture& capture) {
  const std::vector<size_t> order = capture.CopyOrder();
  const size_t done = position.at("table");
  for (size_t i = 0; i <= done && i < order.size(); ++i) {
    Captured& table = capture.tables[order[i]];
    const Strings last_key = i < done ? Strings() : position.at("after").get<Strings>();
    if (i == done && last_key == table.copied_up_to) break;
    if (i < done) table.status = Captured::Status::kFollowing;
    if (!capture.replays) table.segments.push_back({position.at("mark"), last_key});
    table.copied_up_to = last_key;
  }
}

std::unique_ptr<Reader> MakeChunkReader(const Dialect& dialect, const RunContext& context,
                                        const SourceCatalog& catalog) {
  return std::make_unique<ChunkReader>(dialect, context, catalog);
}

}  // namespace culvert::cdc
