// Columns as SQL sees them, and SQL's results as columns.
#pragma once

#include "data/schema.h"
#include "transforms/sql/duckdb_api.h"

namespace culvert::duck {

inline constexpr int kMostDigits = 38;

std::string QuoteName(std::string_view name);
std::string QuoteText(std::string_view text);

/// The names, with `_1`, `_2` and so on after each that repeats an earlier one.
Strings UniqueNames(const Strings& names, bool ignore_case);

/// The type in which SQL sees a column. Where it is not the column's own, a value that does not fit it is an error.
TypePtr ShownType(const Column& column);

/// DuckDB's spelling of a type that ShownType or ResultColumn gave.
std::string SqlTypeOf(const arrow::DataType& type);

struct ResultColumn {
  Column column;
  TypeId id = TypeId::kVarchar;
  bool needs_cast = false;  ///< DuckDB's own Arrow form of it is not of the column's type.

  ResultColumn(std::string name, Handle type);

  /// An expression that gives `value` in the layout of the column's type.
  std::string Fetching(const std::string& value) const;
};

}  // namespace culvert::duck
