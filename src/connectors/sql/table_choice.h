#pragma once

#include "connectors/sql/connection.h"

namespace culvert::sql {

/// Finds the tables that users' names and patterns mean.
class TableFinder {
 public:
  explicit TableFinder(Connection& connection) : connection_(connection) {}

  /// `name` is `table`, `schema.table` or `database.schema.table`, and may hold `*`. A bare pattern looks only where
  /// bare names do. Throws, with a suggestion, if nothing matches.
  std::vector<TableId> Find(const std::string& name);

  /// Whether a name or pattern for tables to leave out means this one.
  static bool Excludes(const std::string& pattern, const TableId& table);

 private:
  Connection& connection_;
  std::map<std::string, std::vector<ListedTable>> listed_;  ///< By what comes before the table's name.
};

}  // namespace culvert::sql
