#pragma once

#include "connectors/sql/load_plan.h"

namespace culvert::sql {

std::unique_ptr<Committer> MakeCommitter(const SinkSettings& settings, const RunContext& context, SinkPlan& plan);

}  // namespace culvert::sql
