#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::cdc {

/// Finds and describes the tables that the options choose.
class TableScout {
 public:
  TableScout(const Dialect& dialect, sql::Connection& connection, const Capture& capture);

  /// Those that exist now. A name that matches none is an error, unless it matches one of the capture's.
  std::vector<TableId> List() const;
  /// Whether the options could mean a table of that name.
  bool MayChoose(const TableId& table) const;
  /// Whether the options give its very name, so that it is no mere match of a pattern.
  bool IsNamed(const TableId& table) const;

  /// The table as it is now, with all of its columns that are not excluded as `sources`. Nothing if there is none.
  std::optional<Captured> Describe(const TableId& id, Obstacles& obstacles) const;

 private:
  bool PassesFilters(const TableId& table) const;
  void ChooseKey(Captured& table, Obstacles& obstacles) const;

  const Dialect& dialect_;
  const Settings& settings_;
  sql::Connection& connection_;
  const Capture& capture_;
};

bool IsExcluded(const Capture& capture, const std::string& column);

sql::ReadStyle StyleOf(const Settings& settings, const Capture& capture);

}  // namespace culvert::cdc
