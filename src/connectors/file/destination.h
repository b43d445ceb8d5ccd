#pragma once

#include <memory>
#include <string>

#include "connectors/file/encoded_file.h"
#include "connectors/file/sink_options.h"

namespace culvert::file {

struct StagedFile {
  std::string hidden;
  std::unique_ptr<EncodedFile> file;
};

/// The file or folder that one table goes to, and the steps by which a run's rows appear there.
class Destination {
 public:
  /// What the path holds before a run, for the constructor; empty if it has no data.
  static std::string Inspect(const SinkSettings& settings, const FileSystem& files, const std::string& path);
  /// One for each target of the plan, which outlives them.
  static std::vector<std::unique_ptr<Destination>> ForPlan(const SinkSettings& settings, const RunContext& context,
                                                           const SinkPlan& plan);

  /// ScheduledSink::Leftovers, for one folder.
  static Strings Leftovers(const SinkSettings& settings, const RunContext& context, const FileSystemPtr& files,
                           const std::string& path, bool removes);

  virtual ~Destination() = default;

  /// A new hidden file to write rows to, in a subfolder or, if that is empty, at the top. A binary file is named in
  /// full by `subfolder`.
  virtual StagedFile Stage(const std::string& subfolder) const = 0;
  /// Makes the closed files durable, of all destinations that were made together.
  virtual void Sync() const = 0;
  virtual void Commit(const Strings& staged) const = 0;
  virtual void DiscardUncommitted() const = 0;
  virtual void Finish(int64_t rows) const = 0;
  virtual bool HasPublished() const = 0;
  virtual void Abort(bool take_back) const = 0;
};

}  // namespace culvert::file
