#pragma once

#include "connectors/sql/connection.h"

namespace culvert::postgres {

const sql::Driver& GetDriver();

}  // namespace culvert::postgres
