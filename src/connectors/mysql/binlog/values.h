#pragma once

#include <functional>

#include "connectors/mysql/binlog/bytes.h"
#include "data/cells.h"
#include "data/schema.h"

namespace culvert::mysql {

/// How a table map says that a column's values are laid out.
struct LoggedType {
  int type = 0;
  int precision = 0;  ///< Of a decimal; of CHAR and BINARY, the most bytes.
  int scale = 0;      ///< Digits after the point, also of times.
  uint8_t width = 0;  ///< Of a value, or with `is_sized` of the size before it.
  bool is_sized = false;

  /// Takes the type's metadata from the cursor. Throws Code::kData for a type that culvert cannot decode.
  LoggedType(int logged, ByteCursor& metadata);

  /// Whether a column that is declared so is logged like this.
  bool Fits(const Column& column) const;
  Cell Take(ByteCursor& row) const { return row.Take(is_sized ? row.Number(width) : width); }
};

/// The server's values of some SQL expressions.
using Evaluate = std::function<Strings(const Strings& expressions)>;

/// The values that a SELECT of the column gives. Text in rare character sets is left to the server.
ArrayPtr DecodeValues(const LoggedType& logged, const Column& column, Cells cells, bool zero_dates_are_null,
                      const Evaluate& evaluate, const ColumnErrors& errors);

}  // namespace culvert::mysql
