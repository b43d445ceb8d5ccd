#pragma once

#include <mysql.h>

#include "connectors/sql/endpoint.h"

namespace culvert::mysql {

/// Sets a connection's TLS options so that each mode means what it does in libpq.
void ConfigureTls(const sql::Endpoint& endpoint, MYSQL* connection);

}  // namespace culvert::mysql
