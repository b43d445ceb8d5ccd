#pragma once

#include "transforms/sql/query.h"

namespace culvert::duck {

/// How the rows of one input get through a query to its result.
struct Passage {
  Passage(const Query& query, size_t input);

  /// Why the query cannot take this input batch by batch, to follow "it"; empty if it can.
  std::string obstacle;
  bool joins = false;
  bool unnests = false;
  /// Names that the query uses like columns, and that stand for a whole row unless the input has such a column.
  Strings row_names;
  /// For Query::Text: they carry the number of each input row to the first column of the result.
  std::map<size_t, std::string> numbering;
};

}  // namespace culvert::duck
