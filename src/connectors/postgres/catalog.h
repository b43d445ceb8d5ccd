// Reading and changing PostgreSQL's catalog. These are the Connection methods of the same names.
#pragma once

#include "connectors/postgres/client.h"

namespace culvert::postgres {

std::vector<sql::ListedTable> ListTables(Client& client);
std::optional<sql::TableInfo> Describe(Client& client, const TableId& table, const sql::ReadStyle& style);
TableSchema DescribeQuery(Client& client, const std::string& query, const sql::ReadStyle& style);

Strings CreateStatements(Client& client, const TableSchema& table);
/// The type that CREATE TABLE would give the column.
std::string TypeToCreate(Client& client, const Column& column);
void SwapIn(Client& client, const TableId& shadow, const TableId& table);
void AdvanceSequences(Client& client, const TableSchema& table);

}  // namespace culvert::postgres
