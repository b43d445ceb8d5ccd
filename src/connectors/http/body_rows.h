#pragma once

#include <map>

#include "base/config_node.h"
#include "data/cells.h"

namespace culvert::http {

/// Where the rows are in a body.
struct RowPlace {
  bool is_text = false;  ///< A row is a whole body, or a line.
  bool by_line = false;
  std::string path;
  std::map<std::string, std::string> columns;  ///< Paths to lists, which side by side are the rows.
};

/// A JSONPath, which may leave out its `$.`; empty for null.
std::string CheckedPath(const ConfigNode* written);

/// The rows of a body as JSON texts, or for `is_text` as they are. They point into it or `store`. Throws Code::kData.
std::vector<Cell> FindRows(const RowPlace& place, std::string_view body, CellStore& store);

}  // namespace culvert::http
