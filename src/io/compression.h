#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/bytes.h"

namespace culvert {

/// How a whole file is compressed. Hadoop puts snappy and LZ4 in blocks of its own, which have no signature.
enum class Codec { kNone, kGzip, kZstd, kBzip2, kLz4, kSnappy, kLzop, kHadoopSnappy, kHadoopLz4 };

/// By the name that options use, or by an extension without its dot.
std::optional<Codec> CodecCalled(std::string_view name);
/// With its dot; empty for none.
std::string_view ExtensionOf(Codec codec);
/// The codec that the last extension names.
Codec CodecOfName(std::string_view file_name);
/// The name without a codec's extension.
std::string_view WithoutCodec(std::string_view file_name);
/// By a file's first 16 bytes, and for Hadoop's blocks by its name.
Codec DetectCodec(std::string_view start, std::string_view file_name);

inline constexpr int64_t kDefaultMaxExpansion = 500;

/// Throws once `packed` bytes have given more than 256 MB and more than `max_ratio` times their size.
void CheckExpansion(int64_t packed, int64_t unpacked, int64_t max_ratio);

/// The source throws where the data is damaged or cut off.
std::unique_ptr<ByteSource> Decompress(std::unique_ptr<ByteSource> packed, Codec codec, int64_t max_expansion);

/// `out` outlives the result.
std::unique_ptr<ByteSink> Compress(ByteSink& out, Codec codec);

/// Snappy without framing.
std::string SnappyCompress(std::string_view bytes);
void SnappyDecompress(std::string_view packed, size_t max_size, std::string& out);

/// Deflate without a header, as Avro has it.
std::string Deflate(std::string_view bytes);
void Inflate(std::string_view packed, size_t max_size, std::string& out);

}  // namespace culvert
