#pragma once

#include "data/cells.h"
#include "data/schema.h"

namespace culvert::postgres {

struct TextStyle {
  bool native_values = false;
  int money_scale = 2;  ///< Digits after the point under the server's lc_monetary.
};

/// From the text that the server prints, the values that CopyOut gives for the column.
ArrayPtr ParseServerText(const Column& column, Cells cells, TextStyle style, const ColumnErrors& errors);

}  // namespace culvert::postgres
