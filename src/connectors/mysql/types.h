// MySQL's types to culvert's and back.
#pragma once

#include <mysql.h>

#include "connectors/sql/connection.h"

namespace culvert::mysql {

inline constexpr const char* kSystem = "MySQL";
/// The system of the types that only MariaDB has.
inline constexpr const char* kMariaDb = "MariaDB";

/// The column whose type holds a result field's values as the binary protocol sends them.
Column WireColumn(const MYSQL_FIELD& field);

/// The column that users get for it.
Column ToColumn(const MYSQL_FIELD& field, const sql::ReadStyle& style);

/// The type to create for a column from any other system. Text and bytes of at most `length`, if that is not 0, are
/// kept in the row.
std::string ToServerType(const Column& column, int64_t length);

}  // namespace culvert::mysql
