#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::cdc {

/// The rows whose keys meet `condition`, ascending. The server decides, since only it knows its collations.
std::vector<int64_t> RowsWhere(const Dialect& dialect, sql::Connection& connection, const TableSchema& table,
                               const Batch& batch, const std::string& condition);

}  // namespace culvert::cdc
