#pragma once

#include "connectors/sql/connection.h"

namespace culvert::mysql {

const sql::Driver& GetDriver();

}  // namespace culvert::mysql
