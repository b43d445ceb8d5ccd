#include "connectors/sql/committer.h"

#include <algorithm>
#include <format>

#include "base/fail_point.h"
#include "base/log.h"
#include "connectors/sql/loader.h"

namespace culvert::sql {
namespace {

using Publish = Load::Publish;

/// Rows are committed by writers and piece loaders; this does what comes before and after them. Each step connects
/// anew, since hours may lie between two.
class SqlCommitter final : public Committer {
 public:
  SqlCommitter(const SinkSettings& settings, RunContext context, SinkPlan& plan)
      : settings_(settings), context_(std::move(context)), plan_(plan), loads_(plan.details) {}

  void Begin() override {
    const auto connection = Connect();
    for (size_t i = 0; i < loads_.loads.size(); ++i) {
      const Load& load = loads_.loads[i];
      if (load.leads && !load.clear.empty()) connection->Execute(load.clear);
      if (load.create.empty()) continue;
      const TableSchema made = Create(*connection, load);
      if (load.publish == Publish::kNothing || load.publish == Publish::kSwap) MatchColumns(made, plan_.targets[i]);
    }
    if (!loads_.ledger.table.empty()) CreateLedger(*connection);
    for (size_t i = 0; i < loads_.loads.size(); ++i) {
      const std::string& sql = loads_.loads[i].custom_sql;
      if (sql.empty() || !BeginMarked(*connection, loads_.ledger, "custom_sql:" + StableHash(plan_.targets[i].name),
                                      /*check_at_once=*/false))
        continue;
      connection->Execute(sql);
      connection->Execute("COMMIT");
    }
    loads_.has_begun = true;
    plan_.details = loads_;
  }

  void Commit(std::span<const Json> /*committables*/) override {}
  void DiscardUncommitted() override {}  // the server rolls back a lost connection's work

  void Finish(std::span<const int64_t> rows_written) override {
    const auto connection = Connect();
    std::map<std::string, int64_t> rows_by_table;
    for (size_t i = 0; i < rows_written.size(); ++i) rows_by_table[plan_.targets[i].name] += rows_written[i];
    for (const auto& load : loads_.loads) {  // before any table is replaced
      if (load.publish != Publish::kNothing)
        settings_.mode.CheckReplacement(load.table.ToString(), rows_by_table[load.table.ToString()]);
    }
    for (size_t i = 0; i < rows_written.size(); ++i) {
      const Load& load = loads_.loads[i];
      if (!load.leads || load.method == Load::Method::kStatement) continue;
      try {
        if (load.publish != Publish::kNothing) PublishShadow(*connection, load, plan_.targets[i].schema);
        connection->AdvanceSequences(plan_.targets[i].schema);
      } catch (const Error& error) {
        throw error.Within("finishing " + load.table.ToString());
      }
    }
    if (!loads_.ledger.table.empty()) Drop(*connection, loads_.ledger);
  }

  bool HasPublished() override {
    const auto connection = Connect();
    const auto holds = [&](const TableId& table, const std::string& condition) {
      if (!connection->Describe(table, {})) return false;
      if (!HasRows(*connection, table, condition)) connection->AwaitWriters(table);
      return HasRows(*connection, table, condition);
    };
    const auto shows = [&](const Load& load, bool marked) {
      return load.publish == Publish::kNothing &&
             marked == (load.method == Load::Method::kAppend || load.method == Load::Method::kStatement);
    };
    const bool has_ledger = !loads_.ledger.table.empty() && connection->Describe(loads_.ledger, {});
    if (has_ledger && holds(loads_.ledger, std::format("mark NOT LIKE '{}%'", kHiddenMark))) return true;
    return loads_.has_begun && std::ranges::any_of(loads_.loads, [&](const Load& load) {
             // Without a ledger, because Finish has dropped it or there never was one, nothing says otherwise.
             return (shows(load, /*marked=*/true) && !has_ledger) ||
                    (shows(load, /*marked=*/false) && holds(load.table, "1 = 1"));
           });
  }

  void Abort(bool take_back) override {
    const auto connection = Connect();
    const bool owns_rows = take_back && settings_.mode.data == SaveMode::Data::kRefuse;
    for (const auto& load : loads_.loads) {
      if (load.create.empty() || !connection->Describe(load.into, {})) continue;
      if (load.into != load.table || owns_rows || !HasRows(*connection, load.into)) Drop(*connection, load.into);
    }
    if (!loads_.ledger.table.empty()) Drop(*connection, loads_.ledger);
  }

 private:
  std::unique_ptr<Connection> Connect() const { return settings_.server.Connect(context_, loads_.database); }

  static void Drop(Connection& connection, const TableId& table) {
    connection.Execute("DROP TABLE IF EXISTS " + connection.QuoteTable(table));
  }

  static TableSchema Create(Connection& connection, const Load& load) {
    try {
      if (const auto made = connection.Describe(load.into, {})) return made->schema;
      connection.BeginTransaction(/*check_at_once=*/false);
      for (const auto& statement : load.create) connection.Execute(statement);
      connection.Execute("COMMIT");
      if (const auto made = connection.Describe(load.into, {})) return made->schema;
      throw Error(Code::kFailed, "the new table cannot be found under that name");
    } catch (const Error& error) {
      throw error.Within("creating " + load.into.ToString());
    }
  }

  void CreateLedger(Connection& connection) {
    try {
      connection.Execute(LedgerStatement(connection, loads_.ledger));
    } catch (const Error& error) {
      if (error.code() != Code::kAccess) throw;
      LogWarning(
          "this user may not create a table of marks ({}), so rows are written at least once: a crash may double some",
          error.what());
      loads_.ledger = {};
      for (auto& target : plan_.targets) target.exactly_once &= target.way != Way::kMarked;
    }
  }

  /// The shadow is dropped with the publishing transaction or just after it, so doing this twice does no harm.
  static void PublishShadow(Connection& connection, const Load& load, TableSchema table) {
    if (load.publish == Publish::kSwap) {
      connection.SwapIn(load.into, load.table);
      return;
    }
    if (!connection.Describe(load.into, {})) return;
    const std::string name = connection.QuoteTable(load.table);
    const std::string shadow = connection.QuoteTable(load.into);
    const auto same_key = [&](const std::string& column) {
      return std::format("{0}.{2} = {1}.{2}", shadow, name, connection.Quote(column));
    };
    const bool merges = load.publish == Publish::kMerge;
    table.primary_key = load.merge_key;
    connection.BeginTransaction(/*check_at_once=*/false);
    connection.Execute("DELETE FROM " + name +
                       (merges ? std::format(" WHERE NOT EXISTS (SELECT 1 FROM {} WHERE {})", shadow,
                                             Join(load.merge_key, " AND ", same_key))
                               : ""));
    FailPoint("finish.old_rows_deleted");
    connection.InsertFrom(table, load.into, /*upsert=*/merges);
    Drop(connection, load.into);
    connection.Execute("COMMIT");
    FailPoint("finish.published");
  }

  const SinkSettings& settings_;
  RunContext context_;
  SinkPlan& plan_;
  LoadPlan loads_;
};

}  // namespace

std::unique_ptr<Committer> MakeCommitter(const SinkSettings& settings, const RunContext& context, SinkPlan& plan) {
  return std::make_unique<SqlCommitter>(settings, context, plan);
}

}  // namespace culvert::sql
