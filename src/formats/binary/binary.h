// Files of any kind as rows: the columns `data`, `relativePath` and `partIndex`, as SeaTunnel has them.
#pragma once

#include "formats/format.h"

namespace culvert::binary {

TableSchema Table();

/// Paths are given relative to `root`.
std::unique_ptr<InputFormat> MakeInput(std::string root);

/// Writes the bytes of the first column, one row after another.
OutputFormat MakeOutput();

}  // namespace culvert::binary
