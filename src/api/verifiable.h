// What `culvert verify` needs of plugins, beyond Source and Sink. A plugin that can do it inherits these too.
#pragma once

#include "api/sink.h"
#include "api/source.h"

namespace culvert {

/// The target of one input, as something to read.
struct ReadBack {
  std::string name;
  std::unique_ptr<Source> source;  ///< Of one table. Null if the target does not exist.
  Strings columns;                 ///< If not empty, only these of the input's are written.
  bool keeps_other_rows = false;   ///< The sink leaves rows that were there before.
};

class VerifiableSink {
 public:
  virtual ~VerifiableSink() = default;

  /// One for each input. Inputs with one target get the same name.
  virtual std::vector<ReadBack> ReadTargets(const RunContext& context,
                                            const std::vector<TableSchema>& inputs) const = 0;

  /// A sink that applies changes by key to the same targets, in the idempotent way; null if there can be none.
  virtual std::unique_ptr<Sink> Upserting() const { return nullptr; }
};

class VerifiableStream {
 public:
  virtual ~VerifiableStream() = default;

  /// A bounded source of the rows that this endless one stands for at the moment.
  virtual std::unique_ptr<Source> CurrentRows(const RunContext& context) const = 0;
};

}  // namespace culvert
