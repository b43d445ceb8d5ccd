#pragma once

#include <map>
#include <memory>
#include <vector>

#include "api/registry.h"
#include "job/job_spec.h"
#include "plan/settings.h"

namespace culvert {

struct SourceNode {
  std::string plugin;
  std::unique_ptr<Source> source;
  int parallelism = 1;
  Strings key;
  Strings excluded_columns;
};

struct SinkNode {
  std::string plugin;
  std::unique_ptr<Sink> sink;
  std::vector<size_t> inputs;  ///< Indexes of sources.
  int parallelism = 1;
  std::map<std::string, std::string> column_map;
};

/// A job whose options and wiring are right. Nothing has been connected to.
struct Plan {
  Settings settings;
  std::string identity;     ///< Says whose state a run uses; a hash.
  std::string fingerprint;  ///< Changes with any option that a saved run cannot follow.
  std::vector<SourceNode> sources;
  std::vector<SinkNode> sinks;

  /// Whether some sink keeps the job from taking checkpoints before its end.
  bool IsSinglePass() const;
};

/// The options that every source, or every sink, takes beside its own.
const OptionTable& CommonSourceOptions();
const OptionTable& CommonSinkOptions();

/// Records every mistake in `diagnostics`. The plan is usable only if there is none.
Plan MakePlan(const JobSpec& job, const Registry& registry, Diagnostics& diagnostics);

}  // namespace culvert
