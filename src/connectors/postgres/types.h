// PostgreSQL's types to culvert's and back.
#pragma once

#include "connectors/sql/connection.h"

namespace culvert::postgres {

inline constexpr const char* kSystem = "PostgreSQL";
/// From 1970 to 2000, which the server counts from.
inline constexpr int32_t kEpochDays = 10'957;

/// The column for a type as `format_type` spells it, domains resolved. A type with no equal in Arrow is text.
Column ToColumn(std::string name, const std::string& type, const sql::ReadStyle& style);

/// The same column read as the server prints it.
Column AsText(Column column);

/// The type to create for a column from any other system.
std::string ToServerType(const Column& column);

/// Whether the column is text whose binary form on the wire is that text.
bool IsPlainText(const Column& column);

/// Whether the column's Arrow type has the same binary form as its type on the server.
bool HasBinaryForm(const Column& column);

}  // namespace culvert::postgres
