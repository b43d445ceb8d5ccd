#include "connectors/mysql/binlog/compressed.h"

#include <zlib.h>

#include "connectors/mysql/binlog/bytes.h"
#include "data/arrow_support.h"

namespace culvert::mysql {
namespace {

constexpr size_t kHeaderBytes = 19;
constexpr size_t kLargestEvent = size_t{1} << 30;

}  // namespace

Payload::Payload(std::string_view body) {
  constexpr uint64_t kCompressionField = 2;
  constexpr uint64_t kNone = 255;
  ByteCursor cursor(body);
  uint64_t compression = 0;
  while (const uint64_t field = cursor.Packed()) {
    ByteCursor value(cursor.Take(cursor.Packed()));
    if (field == kCompressionField) compression = value.Packed();
  }
  if (compression != 0 && compression != kNone) ThrowUndecodable();
  (compression == kNone ? events_ : packed_) = cursor.rest();
  if (compression == kNone) return;
  codec_ = Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD));
  decompressor_ = Unwrap(codec_->MakeDecompressor());
}

bool Payload::Fill(size_t bytes) {
  constexpr int64_t kStep = 64 << 10;
  while (events_.size() - events_done_ < bytes) {
    if (decompressor_ == nullptr) return false;
    events_.erase(0, std::exchange(events_done_, 0));
    const size_t size = events_.size();
    events_.resize(size + kStep);
    const auto step = decompressor_->Decompress(packed_.size() - packed_done_,
                                                reinterpret_cast<const uint8_t*>(packed_.data()) + packed_done_, kStep,
                                                reinterpret_cast<uint8_t*>(events_.data()) + size);
    if (!step.ok()) ThrowUndecodable();
    packed_done_ += step->bytes_read;
    events_.resize(size + step->bytes_written);
    if (step->bytes_read == 0 && step->bytes_written == 0) return false;
  }
  return true;
}

std::optional<std::string_view> Payload::Next() {
  if (!Fill(1)) return std::nullopt;
  if (!Fill(kHeaderBytes)) ThrowUndecodable();
  const size_t size = LittleEndian(std::string_view(events_).substr(events_done_ + 9, 4));
  if (size < kHeaderBytes || size > kLargestEvent || !Fill(size)) ThrowUndecodable();
  return std::string_view(events_).substr(std::exchange(events_done_, events_done_ + size), size);
}

std::string Inflate(std::string_view bytes) {
  constexpr size_t kBestRatio = 1032;
  ByteCursor cursor(bytes);
  const uint64_t header = cursor.Number(1);  // the highest bit, three for the algorithm, and the size of the size
  uLongf size = BigEndian(cursor.Take(header & 7));
  if (header >> 4 != 8 || size > kLargestEvent || size > kBestRatio * bytes.size()) ThrowUndecodable();
  std::string inflated(size, '\0');
  const int status = uncompress(reinterpret_cast<Bytef*>(inflated.data()), &size,
                                reinterpret_cast<const Bytef*>(cursor.rest().data()), cursor.rest().size());
  if (status != Z_OK || size != inflated.size()) ThrowUndecodable();
  return inflated;
}

}  // namespace culvert::mysql
