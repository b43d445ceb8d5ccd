#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace culvert::mysql {

[[noreturn]] inline void ThrowUndecodable() { throw Error(Code::kData, "an event's bytes do not fit its kind"); }

/// Of at most eight bytes, like the next.
inline uint64_t LittleEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

inline uint64_t BigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

/// Walks through an event, and throws instead of passing its end.
class ByteCursor {
 public:
  explicit ByteCursor(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Take(size_t size) {
    if (size > rest_.size()) [[unlikely]]
      ThrowUndecodable();
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint64_t Number(size_t size) { return LittleEndian(Take(size)); }

  /// The protocol's number of one, three, four or nine bytes.
  uint64_t Packed() {
    const uint64_t first = Number(1);
    return first < 0xFC ? first : Number(first >= 0xFE ? 8 : first - 0xFA);
  }

 private:
  std::string_view rest_;
};

}  // namespace culvert::mysql
