#pragma once

#include "connectors/cdc/dialect.h"

namespace culvert::cdc {

/// Hands out the chunks of the tables that are being copied, and then awaits a revision. For a preview, whose capture
/// has no position, it ends instead.
std::unique_ptr<Enumerator> MakeChunkEnumerator(const Dialect& dialect, const RunContext& context, Capture capture);

/// Moves what the position of such an enumerator says has been copied into the capture that it was made for.
void RecordCopied(const Json& position, Capture& capture);

std::unique_ptr<Reader> MakeChunkReader(const Dialect& dialect, const RunContext& context,
                                        const SourceCatalog& catalog);

}  // namespace culvert::cdc
