// Compressed files that are a series of blocks, each packed alone: snappy's frames, lzop, and Hadoop's blocks.
#pragma once

#include "io/compression.h"

namespace culvert {

inline constexpr std::string_view kSnappySignature{"\xFF\x06\0\0sNaPpY", 10};
inline constexpr std::string_view kLzopSignature{"\x89LZO\0\r\n\x1A\n", 9};

std::unique_ptr<ByteSource> DecompressBlocks(std::unique_ptr<ByteSource> packed, Codec codec);
std::unique_ptr<ByteSink> CompressBlocks(ByteSink& out, Codec codec);

}  // namespace culvert
