// The three shapes in which bytes come and go, whatever holds them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace culvert {

/// Bytes that are read once, from their start.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// The next bytes, valid until the next call; empty only at the end.
  virtual std::string_view Next() = 0;
};

/// A source that makes its bytes one chunk after another.
class ChunkSource : public ByteSource {
 public:
  std::string_view Next() final;

 protected:
  /// Appends to `out`, which is empty, perhaps nothing. Returns false if no more will follow.
  virtual bool Fill(std::string& out) = 0;

 private:
  std::string chunk_;
  bool has_ended_ = false;
};

/// Bytes that can be read at any offset, by one thread at a time unless they are local.
class InputFile {
 public:
  virtual ~InputFile() = default;

  virtual int64_t size() const = 0;
  /// Fills `out`; throws if the file ends sooner.
  virtual void ReadAt(int64_t offset, int64_t size, char* out) const = 0;
  /// Whether each read costs a round trip.
  virtual bool is_remote() const { return false; }
  /// Whether the file is no longer the one that was opened.
  virtual bool HasChanged() const { return false; }

  /// Up to `size` bytes; fewer at the end of the file.
  std::string Read(int64_t offset, int64_t size) const;
};
using InputFilePtr = std::shared_ptr<const InputFile>;

/// Takes bytes in order.
class ByteSink {
 public:
  ByteSink() = default;
  ByteSink(const ByteSink&) = delete;
  ByteSink& operator=(const ByteSink&) = delete;
  virtual ~ByteSink() = default;

  void Write(std::string_view bytes) {
    Append(bytes);
    size_ += std::ssize(bytes);
  }
  /// Writes what is held back. A file is durable afterwards; a filter does not close the sink below it.
  virtual void Close() = 0;
  /// The bytes taken so far.
  int64_t size() const { return size_; }

 protected:
  virtual void Append(std::string_view bytes) = 0;

 private:
  int64_t size_ = 0;
};

class StringSink final : public ByteSink {
 public:
  void Close() override {}
  std::string& bytes() { return bytes_; }

 private:
  void Append(std::string_view bytes) override { bytes_ += bytes; }

  std::string bytes_;
};

/// Takes exact counts of bytes from a source.
class ByteReader {
 public:
  explicit ByteReader(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  bool AtEnd();
  /// Valid until the next call. Throws if the source ends sooner; memory grows only with the bytes that are there.
  std::string_view Take(size_t size);
  uint64_t BigEndian(size_t size);
  uint64_t LittleEndian(size_t size);

 private:
  std::unique_ptr<ByteSource> source_;
  std::string_view chunk_;
  std::string joined_;
};

InputFilePtr MemoryFile(std::string bytes);
std::unique_ptr<ByteSource> StreamOf(InputFilePtr file);
void CopyBytes(ByteSource& from, ByteSink& to);

void AppendBigEndian(uint64_t value, size_t size, std::string& out);
void AppendLittleEndian(uint64_t value, size_t size, std::string& out);

/// Throws the error for a file that ends too soon or breaks its format's rules in the way that `problem` says.
[[noreturn]] void ThrowDamaged(const std::string& problem);

}  // namespace culvert
