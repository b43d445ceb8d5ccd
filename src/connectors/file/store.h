#pragma once

#include <variant>

#include "api/options.h"
#include "io/s3.h"
#include "io/webhdfs.h"

namespace culvert::file {

/// Which plugin's options say where files are.
enum class System { kByPath, kS3, kOss, kHdfs };

/// The file system that a plugin's options name, and the path within it.
class Store {
 public:
  static OptionTable Table(System system);
  /// Whether `options` say which bucket or cluster.
  static bool IsNamedIn(const Options& options);

  /// Takes the path from `paths` and all else from `access`, which are mostly the same.
  Store(const Options& paths, const Options& access, System system);

  /// Relative only if it is local.
  const std::string& path() const { return path_; }
  bool is_local() const { return settings_.index() == 0; }
  /// See FileSystem::prefix.
  std::string prefix() const;

  FileSystemPtr Connect(const std::stop_token& cancel) const;

 private:
  std::string path_;
  std::variant<std::monostate, S3Settings, WebHdfsSettings> settings_;
  std::string hdfs_site_;
};

}  // namespace culvert::file
