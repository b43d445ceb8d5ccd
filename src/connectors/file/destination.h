#pragma once

#include <memory>
#include <string>

#include "api/save_mode.h"
#include "api/sink.h"
#include "connectors/file/file_options.h"

namespace culvert::file {

/// The file sink's options.
struct SinkSettings {
  bool single_file = false;
  Format format = Format::kCsv;
  OutputFormat output;
  SaveMode mode;
  std::string name_expression;  ///< For the files of a folder; holds `${transactionId}`.
  std::string name_suffix;
  int64_t rows_per_file = 0;  ///< 0 for no limit.
};

/// The file or folder that one table goes to, and the steps by which a run's rows appear there.
class Destination {
 public:
  /// What the path holds before a run, for the constructor; empty if it has no data.
  static std::string Inspect(const SinkSettings& settings, const Path& path);
  static std::unique_ptr<Destination> Make(const SinkSettings& settings, const RunContext& context,
                                           const Target& target, const Json& saved);

  virtual ~Destination() = default;

  /// A new hidden file to write rows to.
  virtual std::unique_ptr<DurableFile> Stage() const = 0;
  virtual void Commit(const Path& staged) const = 0;
  virtual void DiscardUncommitted() const = 0;
  virtual void Finish(int64_t rows) const = 0;
  virtual bool HasPublished() const = 0;
  virtual void Abort(bool take_back) const = 0;
};

}  // namespace culvert::file
