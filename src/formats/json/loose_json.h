#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace culvert {

/// JSON for text that leaves out quotes or uses single ones, as SeaTunnel's parser allows; nothing for other text.
std::optional<std::string> RepairJson(std::string_view text);

/// Takes text in single or double quotes off the front of `rest`, and gives its content; nothing if it is not closed.
std::optional<std::string> TakeQuoted(std::string_view& rest);

}  // namespace culvert
