#pragma once

#include "connectors/postgres/wal/slot.h"

namespace culvert::postgres {

/// Dialect::InspectServer. Notes whether the slot and the publication are there already.
void InspectServer(sql::Connection& connection, Subscription& subscription, cdc::Obstacles& obstacles);

/// The Dialect methods of the same names.
void InspectTable(sql::Connection& connection, const cdc::Capture& capture, cdc::Captured& table,
                  cdc::Obstacles& obstacles);
void WarnOfGaps(sql::Connection& connection, const cdc::Captured& table);

}  // namespace culvert::postgres
