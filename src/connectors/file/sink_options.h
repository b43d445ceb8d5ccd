#pragma once

#include "connectors/file/destination.h"

namespace culvert::file {

struct SinkOptions {
  std::string path;  ///< May hold placeholders.
  Strings columns;   ///< Empty for all.
  csv::Dialect dialect;
  SinkSettings settings;
};

OptionTable SinkOptionTable();
SinkOptions ReadSinkOptions(const Options& options, Flavor flavor);

}  // namespace culvert::file
