#include "io/lzo.h"

#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "io/bytes.h"

namespace culvert {
namespace {

constexpr size_t kNearDistance = 16384;
constexpr size_t kMinMatch = 4;

class Unpacker {
 public:
  Unpacker(std::string_view packed, size_t size) : packed_(packed), out_(size, '\0') {}

  /// An instruction below 16 means one of three things, by the count of literals before it.
  std::string Run() {
    size_t literals = 0;
    if (!packed_.empty() && static_cast<uint8_t>(packed_[0]) > 17) literals = CopyLiterals(Byte() - 17);
    for (;;) {
      const size_t code = Byte();
      size_t trailing = code;
      if (code >= 64) {
        CopyMatch((Byte() << 3) + (code >> 2 & 7) + 1, (code >> 5) + 1);
      } else if (code >= 16) {
        const size_t length = Length(code, code >= 32 ? 31 : 7) + 2;
        trailing = Byte();
        const size_t distance = (trailing | Byte() << 8) >> 2;
        if (code < 32 && (code & 8) == 0 && distance == 0) break;
        CopyMatch(code >= 32 ? distance + 1 : kNearDistance + ((code & 8) << 11) + distance, length);
      } else if (literals == 0) {
        literals = CopyLiterals(Length(code, 15) + 3);
        continue;
      } else {
        CopyMatch((Byte() << 2) + (code >> 2) + (literals < 4 ? 1 : 2049), literals < 4 ? 2 : 3);
      }
      literals = CopyLiterals(trailing & 3);
    }
    Require(packed_.empty() && size_ == out_.size());
    return std::move(out_);
  }

 private:
  static void Require(bool holds) {
    if (!holds) ThrowDamaged("an LZO block is damaged");
  }

  size_t Byte() {
    Require(!packed_.empty());
    const uint8_t byte = packed_[0];
    packed_.remove_prefix(1);
    return byte;
  }

  size_t Length(size_t code, size_t mask) {
    if ((code & mask) != 0) return code & mask;
    size_t length = mask;
    size_t byte = Byte();
    for (; byte == 0; byte = Byte()) length += 255;
    return length + byte;
  }

  size_t CopyLiterals(size_t count) {
    Require(count <= packed_.size() && count <= out_.size() - size_);
    size_ += packed_.copy(out_.data() + size_, count);
    packed_.remove_prefix(count);
    return count;
  }

  void CopyMatch(size_t distance, size_t length) {
    Require(distance <= size_ && length <= out_.size() - size_);
    char* to = out_.data() + size_;
    const char* from = to - distance;
    for (size_t i = 0; i < length; ++i) to[i] = from[i];  // they may overlap
    size_ += length;
  }

  std::string_view packed_;
  std::string out_;
  size_t size_ = 0;
};

void PutLength(size_t code, size_t length, size_t mask, std::string& out) {
  out += static_cast<char>(code | (length <= mask ? length : 0));
  if (length <= mask) return;
  for (length -= mask; length > 255; length -= 255) out += '\0';
  out += static_cast<char>(length);
}

void PutLiterals(std::string_view literals, std::string& out) {
  if (literals.empty()) return;
  if (literals.size() > 3) {
    PutLength(0, literals.size() - 3, 15, out);
  } else if (out.empty()) {
    out += static_cast<char>(17 + literals.size());
  } else {  // the match before them holds their count
    char& low_distance = out[out.size() - 2];
    low_distance = static_cast<char>(low_distance | literals.size());
  }
  out += literals;
}

}  // namespace

std::string LzoCompress(std::string_view bytes) {
  std::string out;
  std::vector<uint32_t> last_seen(1 << 14);
  size_t pending = 0;
  for (size_t at = 0; at + kMinMatch <= bytes.size();) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    const size_t earlier = std::exchange(last_seen[word * 2654435761U >> 18], at);
    size_t length = 0;
    if (earlier < at && at - earlier <= kNearDistance) {
      while (at + length < bytes.size() && bytes[earlier + length] == bytes[at + length]) ++length;
    }
    if (length < kMinMatch) {
      ++at;
      continue;
    }
    PutLiterals(bytes.substr(pending, at - pending), out);
    PutLength(32, length - 2, 31, out);
    AppendLittleEndian((at - earlier - 1) << 2, 2, out);
    pending = at += length;
  }
  PutLiterals(bytes.substr(pending), out);
  AppendLittleEndian(17, 3, out);
  return out;
}

std::string LzoDecompress(std::string_view packed, size_t size) { return Unpacker(packed, size).Run(); }

}  // namespace culvert
