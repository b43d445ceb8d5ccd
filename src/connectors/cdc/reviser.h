#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::cdc {

/// Source::Revise: takes in how far the run has come and what the log has told, and gives a mark to each table that is
/// new or must be copied again.
Revision Revise(const Dialect& dialect, const RunContext& context, const SourceCatalog& catalog,
                const SourcePosition& position, const Strings& resnapshot);

}  // namespace culvert::cdc
