#include "connectors/mysql/binlog/json_text.h"

#include <mysql.h>

#include <bit>
#include <charconv>
#include <cmath>

#include "base/formatted.h"
#include "base/text.h"
#include "connectors/mysql/binlog/packed_decimal.h"
#include "data/binary_text.h"

namespace culvert::mysql {
namespace {

enum JsonType : uint8_t {
  kSmallObject,
  kLargeObject,
  kSmallArray,
  kLargeArray,
  kLiteral,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kDouble,
  kString,
  kOpaque = 15,
};

class JsonPrinter {
 public:
  /// Offsets may point anywhere, so a damaged document could otherwise grow without end.
  explicit JsonPrinter(size_t document_bytes) : most_bytes_(16 * document_bytes + 256) {}

  std::string Print(std::string_view document) {
    Value(document[0], document.substr(1), 0);
    return std::move(out_);
  }

 private:
  void Value(uint8_t type, std::string_view bytes, int depth) {
    constexpr int kMostDepth = 128;
    constexpr std::array kLiterals{"null", "true", "false"};
    if (depth > kMostDepth || out_.size() > most_bytes_) ThrowUndecodable();
    ByteCursor cursor(bytes);
    if (type <= kLargeArray) {
      Container(type <= kLargeObject, type % 2 == 0 ? 2 : 4, bytes, depth);
    } else if (type == kLiteral) {
      const uint64_t literal = cursor.Number(1);
      if (literal >= kLiterals.size()) ThrowUndecodable();
      out_ += kLiterals[literal];
    } else if (type <= kUint64) {
      const int size = 2 << ((type - kInt16) / 2);
      const uint64_t value = cursor.Number(size);
      const int unused = 64 - 8 * size;
      out_ += type % 2 == 0 ? std::to_string(value) : std::to_string(static_cast<int64_t>(value << unused) >> unused);
    } else if (type == kDouble) {
      Double(std::bit_cast<double>(cursor.Number(8)));
    } else if (type == kString) {
      String(Sized(cursor));
    } else if (type == kOpaque) {
      const uint64_t field_type = cursor.Number(1);
      Opaque(field_type, Sized(cursor));
    } else {
      ThrowUndecodable();
    }
  }

  /// A count, a size, the keys' offsets and sizes, and the values' types and offsets; small values stand in for those.
  void Container(bool is_object, size_t width, std::string_view bytes, int depth) {
    ByteCursor keys(bytes);
    const uint64_t count = keys.Number(width);
    bytes = ByteCursor(bytes).Take(keys.Number(width));
    const auto from = [&](uint64_t offset) {
      if (offset > bytes.size()) ThrowUndecodable();
      return bytes.substr(offset);
    };
    ByteCursor values(from(2 * width + (is_object ? count * (width + 2) : 0)));
    out_ += is_object ? '{' : '[';
    for (uint64_t i = 0; i < count; ++i) {
      if (i > 0) out_ += ", ";
      if (is_object) {
        ByteCursor key(from(keys.Number(width)));
        String(key.Take(keys.Number(2)));
        out_ += ": ";
      }
      const auto type = static_cast<uint8_t>(values.Number(1));
      const std::string_view entry = values.Take(width);
      const bool is_inline = type >= kLiteral && type <= (width == 2 ? kUint16 : kUint32);
      Value(type, is_inline ? entry : from(LittleEndian(entry)), depth + 1);
    }
    out_ += is_object ? '}' : ']';
  }

  /// Bytes after their number, which has seven bits in each byte.
  static std::string_view Sized(ByteCursor& cursor) {
    uint64_t size = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const uint64_t byte = cursor.Number(1);
      size |= (byte & 0x7F) << shift;
      if (byte < 0x80) return cursor.Take(size);
    }
    ThrowUndecodable();
  }

  void String(std::string_view text) {
    constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
    constexpr std::string_view kLetters = "\"\\bfnrt";
    out_ += '"';
    for (const char c : text) {
      if (static_cast<uint8_t>(c) >= 0x20 && c != '"' && c != '\\') {
        out_ += c;
      } else if (const size_t index = kEscaped.find(c); index != std::string_view::npos) {
        out_.append(1, '\\') += kLetters[index];
      } else {
        out_ += Formatted("\\u{:04x}", static_cast<int>(c));
      }
    }
    out_ += '"';
  }

  /// The shortest digits, with an exponent only if the point is over 15 places outside of them.
  void Double(double value) {
    if (!std::isfinite(value)) ThrowUndecodable();
    std::array<char, 32> buffer{};
    const std::string_view text(
        buffer.data(), std::to_chars(buffer.begin(), buffer.end(), std::abs(value), std::chars_format::scientific).ptr);
    const size_t e = text.find('e');
    std::string digits = ReplaceAll(text.substr(0, e), ".", "");
    const int64_t point = ToInteger(text.substr(e + 2)).value_or(0) * (text[e + 1] == '-' ? -1 : 1) + 1;
    const int64_t size = std::ssize(digits);
    if (std::signbit(value)) out_ += '-';
    if (point < -14 || (point > 15 && point >= size)) {
      out_ += Formatted("{}e{}", text.substr(0, e), point - 1);
    } else if (point <= 0) {
      out_.append("0.").append(-point, '0') += digits;
    } else {
      out_ += point >= size ? digits.append(point - size, '0') + ".0" : digits.insert(point, 1, '.');
    }
  }

  void Opaque(uint64_t type, std::string_view bytes) {
    ByteCursor cursor(bytes);
    if (type == MYSQL_TYPE_NEWDECIMAL) {
      const auto precision = static_cast<int>(cursor.Number(1));
      const PackedDecimal decimal(precision, static_cast<int>(cursor.Number(1)));
      out_ += decimal.ToText(cursor.Take(decimal.size()));
    } else if (type == MYSQL_TYPE_DATE || type == MYSQL_TYPE_TIME || type == MYSQL_TYPE_DATETIME ||
               type == MYSQL_TYPE_TIMESTAMP) {
      Temporal(type, cursor.Number(8));
    } else if (type == MYSQL_TYPE_VAR_STRING) {
      String(bytes);
    } else {
      constexpr size_t kLine = 76;
      const std::string encoded = EncodeBase64(bytes);
      out_ += Formatted("\"base64:type{}:", type);
      for (size_t at = 0; at < encoded.size(); at += kLine) out_.append(at > 0 ? "\\n" : "").append(encoded, at, kLine);
      out_ += '"';
    }
  }

  void Temporal(uint64_t type, uint64_t packed) {
    const bool is_negative = packed >> 63 != 0;
    if (is_negative) packed = -packed;
    const uint64_t whole = packed >> 24;
    const uint64_t months = whole >> 22;
    const std::string date = Formatted("{:04}-{:02}-{:02}", months / 13, months % 13, whole >> 17 & 31);
    const std::string clock = Formatted("{:02}:{:02}:{:02}.{:06}", whole >> 12 & (type == MYSQL_TYPE_TIME ? 1023 : 31),
                                        whole >> 6 & 63, whole & 63, packed & 0xFFFFFF);
    String(type == MYSQL_TYPE_TIME ? (is_negative ? "-" : "") + clock
                                   : (type == MYSQL_TYPE_DATE ? date : date + " " + clock));
  }

  size_t most_bytes_;
  std::string out_;
};

}  // namespace

std::string JsonText(std::string_view document) {
  return document.empty() ? "null" : JsonPrinter(document.size()).Print(document);
}

}  // namespace culvert::mysql
