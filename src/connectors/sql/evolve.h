#pragma once

#include "connectors/sql/load_plan.h"

namespace culvert::sql {

/// Sink::Evolve. Each step looks at the target first, so one that has been done, by anyone, is not done again.
void EvolveTargets(const SinkSettings& settings, const RunContext& context, const Evolution& evolution, SinkPlan& plan);

}  // namespace culvert::sql
