#pragma once

#include "formats/format.h"

namespace culvert::orc_file {

std::unique_ptr<InputFormat> MakeInput();

/// `codec` is none, zlib, snappy, lz4 or zstd. Columns must have their StoredType.
OutputFormat MakeOutput(const std::string& codec);
TypePtr StoredType(const TypePtr& type);
ColumnCheck MakeCheck();

}  // namespace culvert::orc_file
