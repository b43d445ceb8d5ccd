#pragma once

#include <string>
#include <string_view>

#include "job/job_spec.h"

namespace culvert {

/// Parses SeaTunnel's HOCON, or JSON. The root's `source`, `transform` and `sink` blocks become lists of blocks with
/// a `plugin_name`. An unquoted `${x}` is looked up in the file, then the environment, then `variables`.
/// With `unique_keys`, a repeated key is a mistake instead of an override.
ConfigNode ParseHocon(std::string_view text, const std::string& file, const Variables& variables, bool unique_keys,
                      Diagnostics& diagnostics);

}  // namespace culvert
