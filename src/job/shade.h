// SeaTunnel's `shade.identifier`: credentials written in base64. That hides them from a glance, and from no one else.
#pragma once

#include "base/config_node.h"

namespace culvert {

/// Decodes the credentials of a SeaTunnel job's sources and sinks, if its env says that they are encoded.
void RevealCredentials(ConfigNode& root, Diagnostics& diagnostics);

/// Encodes them, and says so in the job's env.
void ShadeCredentials(ConfigNode& root);

}  // namespace culvert
