#pragma once

#include "connectors/cdc/log.h"

namespace culvert::postgres {

/// Streams pgoutput's messages from the capture's position, up to `stop` if there is one. Throws cdc::LostPosition.
std::unique_ptr<cdc::Log> OpenWal(const RunContext& context, const sql::Server& server, const cdc::Capture& capture,
                                  const sql::ReadStyle& style, std::optional<uint64_t> stop);

}  // namespace culvert::postgres
