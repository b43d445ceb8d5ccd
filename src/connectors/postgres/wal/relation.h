// The log has no DDL. It describes a table again before the next row, and the catalog must tell the rest.
#pragma once

#include "connectors/cdc/capture.h"
#include "connectors/postgres/wal/values.h"

namespace culvert::postgres {

struct Attribute {
  std::string name;
  uint32_t type = 0;
  int32_t modifier = 0;

  bool operator==(const Attribute&) const = default;
};

/// pgoutput's description of a table.
struct Relation {
  char identity = 0;  ///< As pg_class.relreplident.
  std::vector<Attribute> attributes;
  Strings key;
};

/// Captured::native for the table as it is now. Its `identity` is the table's OID.
Json NotesOn(sql::Connection& connection, const TableId& table);

/// How the table came to be as the relation says, if it was not so before.
std::optional<cdc::Alteration> Compare(sql::Connection& connection, const cdc::Captured& table,
                                       const Relation& relation, const sql::ReadStyle& style, TextStyle text_style);

/// The table's notes once it has been truncated, which gives it a new file.
Json NotesAfterTruncation(sql::Connection& connection, const cdc::Captured& table);

}  // namespace culvert::postgres
