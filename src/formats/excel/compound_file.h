#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace culvert::excel {

/// One stream of a compound file, the container of old Office documents. `name` is ASCII.
std::optional<std::string> ReadCompoundStream(std::string_view file, std::string_view name);

/// A little-endian number; throws if `bytes` end before it does.
uint64_t NumberAt(std::string_view bytes, size_t offset, size_t size);

}  // namespace culvert::excel
