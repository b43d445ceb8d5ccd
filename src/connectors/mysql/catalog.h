// Reading and changing MySQL's catalog. These are the Connection methods of the same names.
#pragma once

#include "connectors/mysql/client.h"

namespace culvert::mysql {

std::vector<sql::ListedTable> ListTables(Client& client, const std::string& pattern);
std::optional<sql::TableInfo> Describe(Client& client, const TableId& table, const sql::ReadStyle& style);
TableSchema DescribeQuery(Client& client, const std::string& query, const sql::ReadStyle& style);

Strings CreateStatements(Client& client, const TableSchema& table);
/// The column as CREATE TABLE would have it in that table.
std::string ColumnDefinition(Client& client, const TableSchema& table, const Column& column);
void SwapIn(Client& client, const TableId& shadow, const TableId& table);

}  // namespace culvert::mysql
