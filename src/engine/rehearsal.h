#pragma once

#include "engine/transform_task.h"
#include "io/owned_folder.h"

namespace culvert {

/// Reads and transforms rows only to look at them: on the caller's thread, with no checkpoint, sink or rate limit.
/// Bad rows count against the job's limit, and are not stored.
class Rehearsal {
 public:
  /// Whether more rows of a table of one of the ends are wanted.
  using Wants = std::function<bool(Producer end, size_t table)>;

  /// `binding` must hold `ends` and all before them. Rows that must be kept go into a new folder in `scratch_folder`.
  Rehearsal(const Plan& plan, Binding& binding, const RunContext& context, Union ends, const Path& scratch_folder);

  /// Gives `deliver` the rows of the ends, until none are wanted, or the sources end or fall idle. It reads
  /// `first_rows` at first, so as not to meet bad rows far beyond those wanted.
  void Run(int64_t first_rows, const Wants& wants, const TransformTask::Deliver& deliver);

  /// The first step of Run, for a caller that reads the origins itself.
  void RunEarly();

  const TaskSetup& setup() const { return setup_; }

 private:
  void Read(Producer origin, int64_t first_rows, const Wants& wants, const TransformTask::Deliver& deliver);

  Union ends_;
  OwnedFolder folder_;
  Stages stages_;
  KeptRows kept_;
  DeadLetters bad_rows_;
  TaskSetup setup_;
};

}  // namespace culvert
