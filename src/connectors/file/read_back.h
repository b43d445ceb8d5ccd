#pragma once

#include "api/verifiable.h"
#include "connectors/file/sink_options.h"

namespace culvert::file {

/// Makes sources that read what a file sink wrote.
class TargetReader {
 public:
  TargetReader(const Options& sink_options, System system);

  /// `path` is where the sink puts `input`, within its store.
  ReadBack Read(const SinkSettings& settings, const FileSystem& files, const std::string& path,
                const TableSchema& input) const;

 private:
  System system_;
  ConfigNode shared_ = ConfigNode::Object();  ///< The sink's options that mean the same to a source.
};

}  // namespace culvert::file
