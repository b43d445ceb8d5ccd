#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace culvert {

std::string EncodeBase64(std::string_view bytes);

/// The decoders give nothing for text that is not wholly in their alphabet.
std::optional<std::string> DecodeBase64(std::string_view text);
std::optional<std::string> DecodeHex(std::string_view text);

}  // namespace culvert
