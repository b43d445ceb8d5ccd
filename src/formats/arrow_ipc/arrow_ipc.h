#pragma once

#include "formats/format.h"

namespace culvert::arrow_ipc {

/// Reads both the file format (Feather 2) and the stream format.
std::unique_ptr<InputFormat> MakeInput();

/// `codec` is none, lz4 or zstd.
OutputFormat MakeOutput(const std::string& codec, bool as_stream);

}  // namespace culvert::arrow_ipc
