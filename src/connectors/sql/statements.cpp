#include "connectors/sql/statements.h"

#include <algorithm>

#include "base/formatted.h"

namespace culvert::sql {

std::string SelectStatement(const std::string& columns, const Selection& selection) {
  return Formatted("SELECT {} FROM {}{}{}", columns, selection.from, selection.where.empty() ? "" : " WHERE ",
                   selection.where);
}

std::string OnConflictClause(const Connection& connection, const TableSchema& table) {
  Strings updates;
  for (const auto& column : table.columns) {
    if (!std::ranges::contains(table.primary_key, column.name))
      updates.push_back(Formatted("{0} = excluded.{0}", connection.Quote(column.name)));
  }
  return Formatted(" ON CONFLICT ({}) DO {}{}", connection.QuoteAll(table.primary_key),
                   updates.empty() ? "NOTHING" : "UPDATE SET ", Join(updates, ", "));
}

}  // namespace culvert::sql
