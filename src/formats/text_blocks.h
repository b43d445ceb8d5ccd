#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "formats/file_input.h"
#include "io/text_encoding.h"

namespace culvert {

/// A text file as blocks of whole records in UTF-8.
class TextBlocks {
 public:
  /// A block is followed in memory by this many line feeds, so that scanners need no check for the end.
  static constexpr size_t kPadding = 64;

  /// The length of the whole records at the start of `text`, which more text follows; 0 if none is whole.
  using Cutter = std::function<size_t(std::string_view text)>;

  /// An empty `encoding` is found from the content. `text`, if given, is read instead of the input and is UTF-8.
  TextBlocks(FileInput input, std::string encoding, std::unique_ptr<ByteSource> text, Cutter cutter);

  /// The input's text as a stream, by the same rules.
  static std::unique_ptr<ByteSource> Decode(const FileInput& input, const std::string& encoding);

  /// The next records, about `wanted_bytes` of them, valid until the next call; empty at the end.
  std::string_view Next(size_t wanted_bytes);
  /// Takes back the last block from `position` in it, which is the start of the block or of a line.
  void Unread(size_t position);
  /// Whether the last block was the last of a file that is complete.
  bool at_end() const { return exhausted_ && held_.empty() && end_ == size_ && !input_.is_growing; }

  /// Whether offsets are those of the file, so that Seek may be used.
  bool is_seekable() const { return stream_ == nullptr; }
  /// Where the next block starts.
  int64_t offset() const { return position_ - std::ssize(held_); }
  /// Goes on with the records in a range, or from `begin` to the last whole one.
  void Seek(int64_t begin, std::optional<int64_t> end);

  const FileInput& input() const { return input_; }

 private:
  void Fill(size_t wanted);
  void SettleEncoding(std::string_view raw);
  std::string_view Decoded(std::string_view raw);

  FileInput input_;
  std::string encoding_;
  Cutter cutter_;
  std::unique_ptr<ByteSource> stream_;
  std::string_view chunk_;  ///< What is left of the stream's last chunk.
  std::unique_ptr<Transcoder> transcoder_;
  int64_t size_ = 0;
  int64_t position_ = 0;
  int64_t end_ = 0;
  bool ends_whole_ = true;
  bool exhausted_ = false;
  std::string buffer_;  ///< Only ever grows; the first `filled_` bytes count.
  size_t filled_ = 0;
  std::string held_;  ///< Read, but not yet given out.
  std::string decoded_;
};

}  // namespace culvert
