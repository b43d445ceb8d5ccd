// A run's replication slot and publication.
#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::postgres {

/// Capture::native.
struct Subscription {
  std::string slot;
  std::string publication;
  bool owns_slot = true;  ///< It was not there before the run.
  bool owns_publication = true;
};

struct WalPosition {
  std::string system;  ///< Identifies the cluster.
  uint64_t lsn = 0;    ///< Transactions that commit before this have been read.
  /// So have the first `changes_done` changes of the one that commits at `within`.
  uint64_t within = 0;
  int64_t changes_done = 0;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subscription, slot, publication, owns_slot, owns_publication)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WalPosition, system, lsn, within, changes_done)

uint64_t ParseLsn(std::string_view text);
std::string LsnText(uint64_t lsn);

WalPosition EndOfLog(sql::Connection& connection);

/// The endpoint for the commands of the replication protocol.
sql::Endpoint ForReplication(sql::Endpoint endpoint);

/// Dialect::Mark: publishes the tables that are to be copied, and makes the slot if there is none that works.
WalPosition Subscribe(sql::Connection& connection, const cdc::Capture& capture, const std::stop_token& cancel);

/// Where the slot stands, once no other process reads it. Throws cdc::LostPosition if it is gone or of no more use.
uint64_t AwaitSlot(sql::Connection& connection, const std::string& slot, const std::stop_token& cancel);

/// Takes the tables that are no longer followed out of the run's own publication.
void Unpublish(sql::Connection& connection, const cdc::Capture& capture);

/// Drops the slot and the publication, if they are the run's own.
void Unsubscribe(sql::Connection& connection, const Subscription& subscription);

}  // namespace culvert::postgres
