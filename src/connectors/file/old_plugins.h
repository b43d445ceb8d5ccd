// The file plugins of SeaTunnel 2.1, whose options are turned into those of today's.
#pragma once

#include "api/registry.h"

namespace culvert::file {

/// Spark's `File` shares its name with culvert's, and is told by its options.
OptionTable SparkSourceOptions();
OptionTable SparkSinkOptions();
std::unique_ptr<Source> MakeOwnOrSparkSource(const Options& options);
std::unique_ptr<Sink> MakeOwnOrSparkSink(const Options& options);

Plugin<Source> FlinkFileSource();
Plugin<Sink> FlinkFileSink();

}  // namespace culvert::file
