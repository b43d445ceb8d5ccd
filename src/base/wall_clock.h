#pragma once

#include <chrono>
#include <cstdint>

namespace culvert {

inline int64_t MicrosSince1970() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace culvert
