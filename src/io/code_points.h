#pragma once

#include <algorithm>
#include <bit>
#include <string>
#include <string_view>

namespace culvert {

/// Removes the first character of UTF-8 text, which is not empty, and returns it.
inline char32_t TakeCodePoint(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const int ones = std::countl_one(lead);
  const std::string_view bytes = text.substr(0, std::max(ones, 1));
  char32_t code = lead & 0x7F >> ones;
  for (const char byte : bytes.substr(1)) code = code << 6 | (byte & 0x3F);
  text.remove_prefix(bytes.size());
  return code;
}

constexpr bool IsHighSurrogate(char32_t unit) { return unit >> 10 == 0x36; }
constexpr bool IsLowSurrogate(char32_t unit) { return unit >> 10 == 0x37; }
/// The character that two units of UTF-16 stand for.
constexpr char32_t JoinSurrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

/// UTF-8 text in the units that Java counts.
inline std::u16string ToUtf16(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const char32_t code = TakeCodePoint(text);
    if (code > 0xFFFF) units += static_cast<char16_t>(0xD7C0 + (code >> 10));
    units += static_cast<char16_t>(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
  }
  return units;
}

}  // namespace culvert
