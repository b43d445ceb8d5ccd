#pragma once

#include "engine/dead_letters.h"
#include "plan/binding.h"

namespace culvert {

/// What the tasks of one attempt share. All of it outlives them.
struct TaskSetup {
  const Plan& plan;
  Binding& binding;
  RunContext context;
  Path spool_folder;
  DeadLetters& dead_letters;

  RejectOrigin RefusedBy(size_t sink, size_t target) const {
    const Target& to = binding.sinks[sink].targets[target];
    return {to.schema, SourceNameOf(plan, binding, sink, target), to.name};
  }
};

}  // namespace culvert
