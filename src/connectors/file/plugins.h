#pragma once

#include "api/sink.h"
#include "api/source.h"
#include "connectors/file/file_options.h"
#include "connectors/file/store.h"

namespace culvert::file {

OptionTable SourceOptionTable(System system);
std::unique_ptr<Source> MakeSource(const Options& options, Flavor flavor, System system);

OptionTable SinkOptionTable(System system);
std::unique_ptr<Sink> MakeSink(const Options& options, Flavor flavor, System system);

}  // namespace culvert::file
