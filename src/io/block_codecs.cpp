#include "io/block_codecs.h"

#include <lz4.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "io/lzo.h"

namespace culvert {
namespace {

constexpr size_t kMaxBlockBytes = 64 << 20;
constexpr size_t kFrameBytes = 64 << 10;

uint32_t MaskedCrc32c(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ ((table[byte] & 1) != 0 ? 0x82F63B78 : 0);
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ byte) & 0xFF];
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

uint64_t Adler32(std::string_view bytes) {
  return adler32_z(1, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

uint64_t Crc32(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void RequireChecksum(bool matches) {
  if (!matches) ThrowDamaged("a compressed block does not match its checksum");
}

class BlockSource : public ChunkSource {
 public:
  explicit BlockSource(std::unique_ptr<ByteSource> packed) : in_(std::move(packed)) {}

 protected:
  size_t BlockSize() {
    const size_t size = in_.BigEndian(4);
    if (size > kMaxBlockBytes) ThrowDamaged("a compressed block is larger than 64 MB");
    return size;
  }

  ByteReader& in() { return in_; }

 private:
  ByteReader in_;
};

class SnappyFrames final : public BlockSource {
 public:
  using BlockSource::BlockSource;

 private:
  bool Fill(std::string& out) override {
    if (in().AtEnd()) return false;
    const uint64_t kind = in().LittleEndian(1);
    const size_t size = in().LittleEndian(3);
    if (kind >= 0x80) {  // the signature, or padding
      in().Take(size);
      return true;
    }
    if (kind > 1 || size < 4) ThrowDamaged("a snappy frame is damaged");
    const uint64_t checksum = in().LittleEndian(4);
    if (kind == 0) SnappyDecompress(in().Take(size - 4), kFrameBytes, out);
    if (kind == 1) out = in().Take(size - 4);
    RequireChecksum(MaskedCrc32c(out) == checksum);
    return true;
  }
};

class HadoopBlocks final : public BlockSource {
 public:
  HadoopBlocks(std::unique_ptr<ByteSource> packed, Codec codec) : BlockSource(std::move(packed)), codec_(codec) {}

 private:
  bool Fill(std::string& out) override {
    if (in().AtEnd()) return false;
    for (const size_t size = BlockSize(); out.size() < size;) {
      const std::string_view packed = in().Take(BlockSize());
      if (codec_ == Codec::kHadoopSnappy) {
        SnappyDecompress(packed, size - out.size(), out);
        continue;
      }
      const size_t done = out.size();
      out.resize(std::min(size, done + packed.size() * 256));
      const int count = LZ4_decompress_safe(packed.data(), out.data() + done, static_cast<int>(packed.size()),
                                            static_cast<int>(out.size() - done));
      if (count < 0) ThrowDamaged("an LZ4 block is damaged");
      out.resize(done + count);
    }
    return true;
  }

  Codec codec_;
};

class LzopBlocks final : public BlockSource {
 public:
  using BlockSource::BlockSource;

 private:
  enum Flag : uint64_t {
    kAdler = 1,
    kPackedAdler = 2,
    kExtra = 0x40,
    kCrc = 0x100,
    kPackedCrc = 0x200,
    kFilter = 0x800
  };

  void ReadHeader() {
    if (in().Take(kLzopSignature.size()) != kLzopSignature) ThrowDamaged("this is not an lzop file");
    const bool is_recent = in().BigEndian(2) >= 0x0940;
    in().Take(is_recent ? 4 : 2);
    const uint64_t method = in().BigEndian(1);
    in().Take(is_recent ? 1 : 0);
    flags_ = in().BigEndian(4);
    if (method < 1 || method > 3 || (flags_ & (kFilter | kExtra)) != 0) {
      ThrowDamaged("this lzop file uses a filter or a method other than LZO1X");
    }
    in().Take(is_recent ? 12 : 8);
    in().Take(in().BigEndian(1) + 4);  // the name and the header's checksum
  }

  uint64_t SumIf(Flag flag) { return (flags_ & flag) != 0 ? in().BigEndian(4) : 0; }

  bool Fill(std::string& out) override {
    if (!in_member_) ReadHeader();
    const size_t size = BlockSize();
    in_member_ = size > 0;
    if (!in_member_) return !in().AtEnd();
    const size_t packed_size = BlockSize();
    const uint64_t adler = SumIf(kAdler);
    const uint64_t crc = SumIf(kCrc);
    if (packed_size > size || size / 256 > packed_size) ThrowDamaged("an LZO block is damaged");
    if (packed_size < size) {
      SumIf(kPackedAdler);
      SumIf(kPackedCrc);
      out = LzoDecompress(in().Take(packed_size), size);
    } else {
      out = in().Take(size);
    }
    RequireChecksum(((flags_ & kAdler) == 0 || Adler32(out) == adler) && ((flags_ & kCrc) == 0 || Crc32(out) == crc));
    return true;
  }

  uint64_t flags_ = 0;
  bool in_member_ = false;
};

std::string LzopHeader() {
  std::string header;
  AppendBigEndian(0x1030'2080'0940'0105, 8, header);  // three versions, the method LZO1X-1 and its level
  AppendBigEndian(0x0300'0001'0000'81A4, 8, header);  // from Unix, with Adler-32 sums; the file's mode
  header.append(9, '\0');                             // no time and no name
  AppendBigEndian(Adler32(header), 4, header);
  return std::string(kLzopSignature) + header;
}

class BlockSink final : public ByteSink {
 public:
  BlockSink(ByteSink& out, Codec codec) : out_(out), codec_(codec) {
    if (codec == Codec::kSnappy) out.Write(kSnappySignature);
    if (codec == Codec::kLzop) out.Write(LzopHeader());
  }

  void Close() override {
    if (!block_.empty()) Flush();
    if (codec_ == Codec::kLzop) out_.Write(std::string(4, '\0'));
  }

 private:
  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const size_t part = std::min(bytes.size(), kFrameBytes - block_.size());
      block_ += bytes.substr(0, part);
      bytes.remove_prefix(part);
      if (block_.size() == kFrameBytes) Flush();
    }
  }

  void Flush() {
    std::string packed = codec_ == Codec::kLzop ? LzoCompress(block_) : SnappyCompress(block_);
    if (codec_ == Codec::kLzop && packed.size() >= block_.size()) packed = block_;
    std::string head;
    if (codec_ == Codec::kSnappy) {
      AppendLittleEndian((packed.size() + 4) << 8, 4, head);
      AppendLittleEndian(MaskedCrc32c(block_), 4, head);
    } else {
      AppendBigEndian(block_.size(), 4, head);
      AppendBigEndian(packed.size(), 4, head);
      if (codec_ == Codec::kLzop) AppendBigEndian(Adler32(block_), 4, head);
    }
    out_.Write(head + packed);
    block_.clear();
  }

  ByteSink& out_;
  Codec codec_;
  std::string block_;
};

}  // namespace

std::unique_ptr<ByteSource> DecompressBlocks(std::unique_ptr<ByteSource> packed, Codec codec) {
  if (codec == Codec::kSnappy) return std::make_unique<SnappyFrames>(std::move(packed));
  if (codec == Codec::kLzop) return std::make_unique<LzopBlocks>(std::move(packed));
  return std::make_unique<HadoopBlocks>(std::move(packed), codec);
}

std::unique_ptr<ByteSink> CompressBlocks(ByteSink& out, Codec codec) { return std::make_unique<BlockSink>(out, codec); }

}  // namespace culvert
