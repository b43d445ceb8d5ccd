#pragma once

#include "connectors/file/sink_options.h"

namespace culvert::file {

/// Its committables name a `target` and a staged `file`. All arguments outlive it.
std::unique_ptr<Writer> MakeFileWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan,
                                       RejectSink& rejects);

/// Writes one table to standard output: as it comes if the format has lines, and otherwise once it is whole.
std::unique_ptr<Sink> MakeStandardOutput(SinkSettings settings);

}  // namespace culvert::file
