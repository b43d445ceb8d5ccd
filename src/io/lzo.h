// The LZO1X block format. The usual library for it is under the GPL, which culvert cannot link.
#pragma once

#include <string>
#include <string_view>

namespace culvert {

std::string LzoCompress(std::string_view bytes);

/// Throws unless `packed` holds exactly `size` bytes.
std::string LzoDecompress(std::string_view packed, size_t size);

}  // namespace culvert
