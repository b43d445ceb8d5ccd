#pragma once

#include <string>

#include "base/config_node.h"

namespace culvert {

ConfigNode ParseYaml(const std::string& text, const std::string& file);

std::string ToYaml(const ConfigNode& node);

}  // namespace culvert
