#pragma once

#include "base/config_node.h"

namespace culvert::duck {

/// Writes out each call of SeaTunnel 2.1's `split(text)`, which `definition` gives `fields` and a `separator`. It
/// becomes a row of those fields; as an item of SELECT without a name, one column for each.
ConfigNode ExpandSplitCalls(ConfigNode sql, const ConfigNode& definition);

}  // namespace culvert::duck
