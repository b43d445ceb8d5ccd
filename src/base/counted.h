#pragma once

#include "base/text.h"

namespace culvert {

/// "1 row" or "1,200 rows".
inline std::string CountedRows(int64_t rows) { return WithThousands(rows) + (rows == 1 ? " row" : " rows"); }

}  // namespace culvert
