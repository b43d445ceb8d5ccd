#pragma once

#include "api/save_mode.h"
#include "api/verifiable.h"
#include "connectors/sql/connection.h"

namespace culvert::sql {

/// The SQL sink's options.
struct SinkSettings {
  Server server;
  SaveMode mode;
  std::string database;  ///< These three may hold placeholders.
  std::string schema;
  std::string table;
  std::string table_prefix;
  std::string table_suffix;
  std::function<std::string(std::string_view)> change_case;
  Strings primary_keys;
  bool create_keys = true;
  std::string statement;  ///< The user's own, run for each row.
  std::string custom_sql;
};

/// How one input reaches its table.
struct Load {
  enum class Method {
    kAppend,
    kBulk,  ///< Unique keys into an empty table: inserted, and upserted only if an earlier attempt got there first.
    kUpsert,
    kStatement,
  };
  /// What Finish does with a shadow.
  enum class Publish {
    kNothing,
    kSwap,    ///< The shadow becomes the table.
    kRefill,  ///< The table's rows are deleted and the shadow's inserted.
    kMerge,   ///< The same by key, so that rows which others refer to are never deleted in passing.
  };

  TableId table;
  TableId into;  ///< The table, or its shadow.
  Method method = Method::kAppend;
  Publish publish = Publish::kNothing;
  Strings create;  ///< Statements that make `into`; empty if it exists.
  Strings merge_key;
  bool leads = true;        ///< The first input of its table, which does the table's DDL.
  bool rewritable = false;  ///< Deleting a row and inserting it again is no different from updating it.
  std::string custom_sql;
  std::string clear;  ///< For a stream that replaces: what Begin does to the old table, as there is no end to wait for.
  bool had_rows = false;  ///< A table of changes held rows that this run did not put there.
};

/// SinkPlan::details of a SQL sink.
struct LoadPlan {
  std::string database;  ///< To connect to, if not the endpoint's.
  std::vector<Load> loads;
  TableId ledger;  ///< The run's table of marks; without a name if there is none.
  bool has_begun = false;
};

NLOHMANN_JSON_SERIALIZE_ENUM(Load::Method, {{Load::Method::kAppend, "append"},
                                            {Load::Method::kBulk, "bulk"},
                                            {Load::Method::kUpsert, "upsert"},
                                            {Load::Method::kStatement, "statement"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Load::Publish, {{Load::Publish::kNothing, "nothing"},
                                             {Load::Publish::kSwap, "swap"},
                                             {Load::Publish::kRefill, "refill"},
                                             {Load::Publish::kMerge, "merge"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Load, table, into, method, publish, create, merge_key, leads,
                                                rewritable, custom_sql, clear, had_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadPlan, database, loads, ledger, has_begun)

SinkPlan PlanLoads(const SinkSettings& settings, const RunContext& context, const std::vector<TableSchema>& inputs);

/// VerifiableSink::ReadTargets.
std::vector<ReadBack> ReadTargets(const SinkSettings& settings, const RunContext& context,
                                  const std::vector<TableSchema>& inputs);

/// Sink::ExistingTables.
Sink::TableLookup FindExistingTables(const SinkSettings& settings, const RunContext& context);

/// Gives `target`, which so far has the input's columns, those of the same names in `table`.
void MatchColumns(const TableSchema& table, Target& target);

/// A statement that takes all rows out of the table.
std::string EmptyingStatement(Connection& connection, const TableId& table);

bool HasRows(Connection& connection, const TableId& table, const std::string& condition = "1 = 1");

std::string LedgerStatement(const Connection& connection, const TableId& ledger);

}  // namespace culvert::sql
