// Covers: src/formats/avro/column.cpp src/formats/avro/reader.cpp src/formats/csv/reader.cpp src/formats/csv/shape.cpp
// src/formats/csv/tokenizer.cpp src/formats/excel/compound_file.cpp src/formats/excel/workbook.cpp
// src/formats/excel/*_reader.cpp src/formats/hive_text/nested.cpp src/formats/hive_text/reader.cpp
// src/formats/json/reader.cpp src/formats/json/values.cpp src/formats/xml/reader.cpp src/formats/text_blocks.cpp
// src/io/text_encoding.cpp src/io/xml_parser.cpp src/data/json_splitter.cpp src/data/spelling.cpp
#include <fstream>

#include "../support/file_samples.h"

namespace {

const std::vector<culvert::testing_files::Sample>& Samples() {
  static const auto samples = culvert::testing_files::MakeSamples();
  return samples;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  for (size_t i = 0; i < Samples().size(); ++i)
    std::ofstream("corpus/" + Samples()[i].name) << static_cast<char>(i) << Samples()[i].bytes;
  return 0;
}

/// The first byte picks a format. The rest is refused with an Error, or gives well-formed batches.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2 || data[0] >= Samples().size()) return -1;
  const auto& sample = Samples()[data[0]];
  try {
    culvert::testing_files::ReadRows(*sample.format, sample.wrap({reinterpret_cast<const char*>(data + 1), size - 1}),
                                     sample.declared, /*in_pieces=*/true);
  } catch (const culvert::Error&) {
    return 0;
  }
  return 0;
}
