// Column types as statements and information_schema spell them.
#pragma once

#include "connectors/mysql/binlog/tokens.h"
#include "connectors/sql/connection.h"

namespace culvert::mysql {

/// `int` for `int(11) unsigned`.
std::string BaseOf(const std::string& native_type);

/// Of an ENUM or SET.
Strings LabelsOf(const std::string& native_type);

/// The type that a table map has for a base type, or -1.
int LoggedTypeOf(const std::string& base);

/// A column as a statement defines it.
struct Definition {
  Column column;                    ///< As Describe would find it.
  std::optional<std::string> fill;  ///< The text of the value that existing rows get, unless that is NULL.
  bool is_fill_known = true;
  bool is_first = false;
  std::string after;
};

/// What a definition depends on beside its words.
struct Surroundings {
  std::string collation;  ///< The table's; at least its character set.
  SqlMode mode;
  sql::ReadStyle style;
};

/// Takes a column's name and all that follows it.
Definition ParseDefinition(Tokens& tokens, const Surroundings& surroundings);

/// Takes `CHARACTER SET x` or `COLLATE y`, if that comes next, into `collation`.
bool TakeCollation(Tokens& tokens, std::string& collation);

}  // namespace culvert::mysql
