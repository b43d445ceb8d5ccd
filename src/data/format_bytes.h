#pragma once

#include "data/format_column.h"

namespace culvert {

/// Like FormatText, but bytes stand as they are.
inline TextColumn FormatBytes(const arrow::Array& array) {
  return array.type_id() == arrow::Type::BINARY ? TextColumn{CellsOf(array)} : FormatText(array);
}

}  // namespace culvert
