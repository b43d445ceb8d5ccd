#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::mysql {

/// The Dialect methods of the same names.
Json InspectServer(const RunContext& context, const sql::Server& server, cdc::Obstacles& obstacles);
void InspectTable(sql::Connection& connection, cdc::Captured& table, cdc::Obstacles& obstacles);
void WarnOfGaps(sql::Connection& connection, const cdc::Captured& table);

}  // namespace culvert::mysql
