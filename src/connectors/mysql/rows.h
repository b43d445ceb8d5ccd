// Moving rows out of and into MySQL. These are the Connection methods of the same names.
#pragma once

#include "connectors/mysql/client.h"

namespace culvert::mysql {

/// Streams the selection over the binary protocol, which unlike text has every bit of a FLOAT.
std::unique_ptr<sql::RowStream> Read(Client& client, const TableSchema& table, const sql::Selection& selection,
                                     const sql::ReadStyle& style);

TextColumn Literals(const arrow::Array& values);

/// By LOAD DATA LOCAL, or by INSERT where the server has that turned off.
void Load(Client& client, const TableSchema& table, std::span<const Batch> batches);
void Upsert(Client& client, const TableSchema& table, const Batch& batch);
void Delete(Client& client, const TableSchema& table, const Batch& batch);
void InsertFrom(Client& client, const TableSchema& table, const TableId& from, bool upsert);

}  // namespace culvert::mysql
