#pragma once

#include "connectors/sql/connection.h"

namespace culvert::sql {

// Statements that several databases spell alike.

/// `columns` is a list of expressions.
std::string SelectStatement(const std::string& columns, const Selection& selection);

/// What makes an INSERT into the table an upsert by its key, in PostgreSQL and SQLite.
std::string OnConflictClause(const Connection& connection, const TableSchema& table);

/// Starts what Connection::CreateLike gives where no SQL can do that. The tables follow, and the same connection's
/// Query carries it out.
inline constexpr std::string_view kCreateLike = "-- a table, and the one to create it like: ";

}  // namespace culvert::sql
