#pragma once

#include "plan/plan.h"

namespace culvert {

inline constexpr Option kInputNamesOption{
    .key = "plugin_input",
    .type = OptionType::kList,
    .help = "The sources or transforms that feed this one; by default the step before it.",
    .aliases = "source_table_name"};

/// Gives the plan's transforms and sinks their inputs, by the names in `job`, and puts the producers in order.
/// Works also where some plugin's options are wrong, so that one run reports all mistakes.
void Wire(const JobSpec& job, Plan& plan, Diagnostics& diagnostics);

}  // namespace culvert
