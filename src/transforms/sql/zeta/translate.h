#pragma once

#include <map>

#include "base/config_node.h"
#include "data/schema.h"

namespace culvert::zeta {

/// By their names in lower case.
using Tables = std::map<std::string, const TableSchema*>;

struct Translation {
  ConfigNode sql;  ///< Placed at the query as a whole.
  Strings names;   ///< Of the result's columns.
};

/// A SELECT in Zeta's dialect, with joins, groups and subqueries too, as DuckDB's SQL of the same meaning. Without
/// `tables` it only has the same shape, and no names. Throws a mistake at its line.
Translation Translate(const ConfigNode& query, const Tables* tables);

}  // namespace culvert::zeta
