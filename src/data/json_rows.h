#pragma once

#include "data/format_column.h"

namespace culvert {

/// Each row as a JSON object.
inline TextColumn FormatJsonRows(const TableSchema& table, const arrow::RecordBatch& rows) {
  std::string lines;
  AppendJsonLines(table, rows, lines);
  TextColumn objects{std::vector<Cell>(rows.num_rows()), arrow::Buffer::FromString(std::move(lines))};
  std::string_view rest(*objects.storage);
  for (Cell& cell : objects.cells) {
    cell = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(cell.size() + 1);
  }
  return objects;
}

}  // namespace culvert
