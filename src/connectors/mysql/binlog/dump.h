// Asking a server about its binlog, and for it.
#pragma once

#include "connectors/mysql/binlog/binlog.h"
#include "connectors/mysql/client.h"

namespace culvert::mysql {

/// The row of SHOW BINARY LOG STATUS: file, offset, and the databases that are and that are not logged.
Strings LogStatus(Client& client);

/// Where the log ends. Its GTIDs may lag behind the file in MySQL; the last transactions may not be visible yet.
Position EndOfLog(Client& client);

/// Throws if the server has not come as far as the position, as when it is another one.
void CheckHas(Client& client, const Position& position, const std::string& address);

/// Starts the server sending events. With a `server_id` of 0 it ends where the log does. Throws cdc::LostPosition.
std::unique_ptr<Link> Dump(const sql::Endpoint& endpoint, const std::stop_token& cancel, const Position& from,
                           uint32_t server_id);

}  // namespace culvert::mysql
