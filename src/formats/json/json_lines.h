#pragma once

#include "formats/format.h"

namespace culvert::json_lines {

/// One object to a line; with a declared schema, also an array with a value for each column.
std::unique_ptr<InputFormat> MakeInput();

OutputFormat MakeOutput();

/// The same objects as the items of one JSON array.
OutputFormat MakeArrayOutput();

}  // namespace culvert::json_lines
