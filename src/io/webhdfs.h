#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "io/file_system.h"

namespace culvert {

struct WebHdfsSettings {
  std::string prefix;                   ///< For messages, such as `hdfs://cluster`.
  std::vector<std::string> name_nodes;  ///< Each as `http://host:port`; the one that is active is used.
  std::string user;
};

/// HDFS through its REST interface. A file is collected in a scratch file and sent when it is closed.
FileSystemPtr WebHdfsFileSystem(WebHdfsSettings settings, const std::stop_token& cancel);

}  // namespace culvert
