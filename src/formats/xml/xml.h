#pragma once

#include "formats/text_decoder.h"

namespace culvert::xml {

struct Dialect {
  std::string root_tag = "RECORDS";
  std::string row_tag;             ///< When reading, empty for the root's children.
  bool uses_attributes = false;    ///< Written only: a row's attributes and its children are both read.
  std::string encoding = "UTF-8";  ///< For the declaration that is written.
};

/// A child with children or attributes of its own is a JSON object, and one that repeats is a JSON array.
std::unique_ptr<InputFormat> MakeInput(TextSettings settings, Dialect dialect);

/// Values are written as in CSV. NULL is a missing attribute, or an element with `xsi:nil`.
OutputFormat MakeOutput(Dialect dialect);
ColumnCheck MakeCheck();

}  // namespace culvert::xml
