#include "io/bytes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace culvert {
namespace {

constexpr int64_t kChunkBytes = 128 << 10;
constexpr int64_t kRemoteChunkBytes = 8 << 20;

class Memory final : public InputFile {
 public:
  explicit Memory(std::string bytes) : bytes_(std::move(bytes)) {}

  int64_t size() const override { return std::ssize(bytes_); }
  void ReadAt(int64_t offset, int64_t size, char* out) const override {
    if (offset < 0 || size < 0 || size > std::ssize(bytes_) - offset) ThrowDamaged("the file ends too soon");
    bytes_.copy(out, size, offset);
  }

 private:
  std::string bytes_;
};

/// Remote reads start small, since many readers want only a header.
class FileStream final : public ByteSource {
 public:
  explicit FileStream(InputFilePtr file) : file_(std::move(file)) {}

  std::string_view Next() override {
    const int64_t wanted = file_->is_remote() ? std::clamp(offset_ * 4, kChunkBytes, kRemoteChunkBytes) : kChunkBytes;
    chunk_.resize(std::min(wanted, file_->size() - offset_));
    if (!chunk_.empty()) file_->ReadAt(offset_, std::ssize(chunk_), chunk_.data());
    offset_ += std::ssize(chunk_);
    return chunk_;
  }

 private:
  InputFilePtr file_;
  int64_t offset_ = 0;
  std::string chunk_;
};

}  // namespace

std::string_view ChunkSource::Next() {
  chunk_.clear();
  while (chunk_.empty() && !has_ended_) has_ended_ = !Fill(chunk_);
  return chunk_;
}

std::string InputFile::Read(int64_t offset, int64_t size) const {
  std::string bytes(std::max<int64_t>(std::min(size, this->size() - offset), 0), '\0');
  if (!bytes.empty()) ReadAt(offset, std::ssize(bytes), bytes.data());
  return bytes;
}

bool ByteReader::AtEnd() {
  if (chunk_.empty()) chunk_ = source_->Next();
  return chunk_.empty();
}

std::string_view ByteReader::Take(size_t size) {
  if (size <= chunk_.size()) return std::exchange(chunk_, chunk_.substr(size)).substr(0, size);
  joined_.clear();
  while (joined_.size() < size) {
    if (AtEnd()) ThrowDamaged("the file ends too soon");
    const size_t part = std::min(size - joined_.size(), chunk_.size());
    joined_ += chunk_.substr(0, part);
    chunk_.remove_prefix(part);
  }
  return joined_;
}

uint64_t ByteReader::BigEndian(size_t size) {
  uint64_t value = 0;
  for (const unsigned char byte : Take(size)) value = value << 8 | byte;
  return value;
}

uint64_t ByteReader::LittleEndian(size_t size) {
  uint64_t value = 0;
  for (const unsigned char byte : std::views::reverse(Take(size))) value = value << 8 | byte;
  return value;
}

InputFilePtr MemoryFile(std::string bytes) { return std::make_shared<Memory>(std::move(bytes)); }

std::unique_ptr<ByteSource> StreamOf(InputFilePtr file) { return std::make_unique<FileStream>(std::move(file)); }

void CopyBytes(ByteSource& from, ByteSink& to) {
  for (auto chunk = from.Next(); !chunk.empty(); chunk = from.Next()) to.Write(chunk);
}

void AppendBigEndian(uint64_t value, size_t size, std::string& out) {
  for (size_t i = size; i-- > 0;) out += static_cast<char>(value >> (8 * i));
}

void AppendLittleEndian(uint64_t value, size_t size, std::string& out) {
  for (size_t i = 0; i < size; ++i) out += static_cast<char>(value >> (8 * i));
}

void ThrowDamaged(const std::string& problem) {
  throw Error(Code::kFailed, problem, "the file may be cut off, damaged or in another format");
}

}  // namespace culvert
