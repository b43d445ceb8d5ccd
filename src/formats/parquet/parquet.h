#pragma once

#include "formats/format.h"

namespace culvert::parquet_file {

std::unique_ptr<InputFormat> MakeInput();

struct WriteSettings {
  std::string codec = "snappy";  ///< none, snappy, gzip, zstd, lz4 or brotli.
  bool delta_encoding = true;    ///< Smaller and faster for numbers and times, but unknown to some old readers.
  bool int96_timestamps = false;
};

OutputFormat MakeOutput(WriteSettings settings);

}  // namespace culvert::parquet_file
