#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/bytes.h"

namespace culvert {

inline constexpr std::string_view kUtf8 = "UTF-8";

/// iconv's name for an encoding that users or Java call `name`; empty if there is none.
std::string EncodingCalled(std::string_view name);

/// Whether ASCII characters take more than one byte.
bool IsWideEncoding(std::string_view encoding);

/// What a file's first bytes say of its encoding.
struct TextStart {
  std::string encoding;  ///< Empty if they say nothing.
  size_t mark_bytes = 0;
};
TextStart ExamineTextStart(std::string_view start);

/// The place of the first byte above 127, or npos.
size_t FindNonAscii(std::string_view text);

/// How much text GuessEncoding should get, from the first byte above 127 on.
inline constexpr size_t kEncodingSampleBytes = 64 << 10;

/// Throws if no encoding is likely.
std::string GuessEncoding(std::string_view sample);

/// Converts text between two encodings.
class Transcoder {
 public:
  Transcoder(const std::string& from, const std::string& to);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  /// Converts the start of `text` and removes it from there. Returns false if it stops at something that cannot be
  /// converted, rather than at the end or at half a character.
  bool Convert(std::string_view& text, std::string& out);

  /// The same, but what cannot be converted becomes the byte 0xFF, which marks its row as not being text.
  void Decode(std::string_view& text, bool is_last, std::string& out);

 private:
  void* handle_;
  size_t unit_bytes_;
};

/// The text as UTF-8 without a byte order mark. A mark outranks `encoding`; if neither says, it is guessed at the
/// first byte above 127. `on_found` hears of an encoding that was not given.
std::unique_ptr<ByteSource> DecodeText(std::unique_ptr<ByteSource> bytes, std::string encoding,
                                       std::function<void(const std::string&)> on_found = {});

/// Takes whole UTF-8 characters, and throws at one that the encoding lacks. `out` outlives the result.
std::unique_ptr<ByteSink> EncodeText(ByteSink& out, const std::string& encoding);

/// Appends a code point as UTF-8.
void AppendUtf8(char32_t code, std::string& out);

}  // namespace culvert
