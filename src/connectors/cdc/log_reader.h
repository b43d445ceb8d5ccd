#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::cdc {

/// Reads the one split of kind kLog, and looks out for new tables while it does.
std::unique_ptr<Reader> MakeLogReader(const Dialect& dialect, const RunContext& context, const SourceCatalog& catalog);

}  // namespace culvert::cdc
