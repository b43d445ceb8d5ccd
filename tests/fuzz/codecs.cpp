// Covers: src/io/block_codecs.cpp src/io/lzo.cpp src/io/bytes.cpp
#include <array>
#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "io/compression.h"
#include "io/lzo.h"

namespace {

using culvert::Codec;

constexpr std::array kCodecs{Codec::kSnappy, Codec::kLzop, Codec::kHadoopSnappy, Codec::kHadoopLz4};

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  for (const char index : {'\0', '\1', '\2'}) {
    culvert::StringSink packed;
    const auto packer = Compress(packed, kCodecs.at(index));
    packer->Write("one, two, one, two, one, two, one, two, three");
    packer->Close();
    std::ofstream("corpus/seed" + std::to_string(index)) << index << packed.bytes();
  }
  return 0;
}

/// Any bytes survive LZO. Taken as packed by the codec that the first one picks, they unpack or are refused.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return -1;
  const std::string bytes(reinterpret_cast<const char*>(data + 1), size - 1);
  if (culvert::LzoDecompress(culvert::LzoCompress(bytes), bytes.size()) != bytes) std::abort();
  try {
    culvert::StringSink unpacked;
    CopyBytes(*Decompress(StreamOf(culvert::MemoryFile(bytes)), kCodecs.at(data[0] % kCodecs.size()), 1), unpacked);
  } catch (const culvert::Error&) {
    return 0;
  }
  return 0;
}
