#pragma once

#include "base/formatted.h"
#include "base/text.h"
#include "base/wall_clock.h"

namespace culvert {

/// Twenty hexadecimal digits that no other call gives, and that sort by the time of the call.
inline std::string OrderedId() { return Formatted("{:013x}{:.7}", MicrosSince1970(), RandomId()); }

}  // namespace culvert
