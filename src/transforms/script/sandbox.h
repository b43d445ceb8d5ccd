#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "base/config_node.h"
#include "base/text.h"
#include "base/threads.h"
#include "data/cells.h"

namespace culvert::transforms {

struct ScriptLimits {
  Milliseconds time_for_row;  ///< Of the processor, so that a busy machine fails no row.
  int64_t memory_bytes;
};

/// A record's fields as JSON values.
struct Record {
  const Strings& names;
  std::span<const Cell> values;
};

/// What a script left in `output`.
struct ScriptOutput {
  struct Field {
    std::string name;
    std::string json;
  };
  enum class Fate : uint8_t { kUnchanged, kChanged, kRemoved };

  bool is_dropped = false;
  std::vector<Fate> fates;     ///< By field of the input.
  std::vector<Field> changed;  ///< Those changed, and new ones.
};

/// Runs one script on QuickJS, which is given no way to reach files, the network or the process. For one thread.
class Sandbox {
 public:
  /// Throws Code::kJob, placed in the job file, if the script does not compile.
  Sandbox(const ConfigNode& script, ScriptLimits limits, std::stop_token cancel);
  ~Sandbox();

  /// The result is valid until the next call. Throws Code::kData, with the job file's line, if the script fails.
  /// The fields' names must be the same in every call.
  const ScriptOutput& Run(Record input, Record original);

 private:
  class Engine;

  const ConfigNode& script_;
  ScriptLimits limits_;
  std::stop_token cancel_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace culvert::transforms
