#pragma once

#include "connectors/mysql/binlog/values.h"

namespace culvert::mysql {

/// The event that comes before a statement's rows and gives their table a number.
struct TableMap {
  uint64_t number = 0;
  std::string_view database;
  std::string_view table;
  std::string_view columns;  ///< The rest of the event.

  explicit TableMap(std::string_view body);

  /// How the rows are laid out. Throws Code::kData unless that, and the names if it has them, fit the known columns.
  std::vector<LoggedType> TypesFor(const TableSchema& known) const;
};

}  // namespace culvert::mysql
