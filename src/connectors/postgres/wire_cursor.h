#pragma once

#include <utility>

#include "connectors/postgres/copy.h"

namespace culvert::postgres {

[[noreturn]] inline void ThrowMalformed() {
  throw Error(Code::kFailed, "the server's data does not match the table", "was the table altered just now?");
}

/// Walks through length-prefixed values.
class WireCursor {
 public:
  explicit WireCursor(std::string_view bytes) : at_(bytes.begin()), end_(bytes.end()) {}

  bool done() const { return at_ == end_; }

  Cell Bytes(size_t size) {
    if (std::cmp_less(end_ - at_, size)) ThrowMalformed();
    return {std::exchange(at_, at_ + size), size};
  }

  template <typename T>
  T Number() {
    return ReadBigEndian<T>(Bytes(sizeof(T)).data());
  }

  Cell Value() {
    const auto size = Number<int32_t>();
    return size < 0 ? Cell{} : Bytes(size);
  }

  /// Up to a zero byte.
  std::string_view Text() {
    const std::string_view text = Bytes(std::string_view(at_, end_).find('\0'));
    ++at_;
    return text;
  }

 private:
  const char* at_;
  const char* end_;
};

}  // namespace culvert::postgres
