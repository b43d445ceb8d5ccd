#pragma once

#include "engine/checkpoint.h"
#include "engine/run.h"

namespace culvert {

/// What holds for the rows that reach a target: exactly-once, at-least-once or at-most-once.
const char* GuaranteeOf(const Plan& plan, size_t sink, const Target& target);

/// For each target, the counts along the ways that its rows come.
std::vector<TableReport> ReportTables(const Plan& plan, const Binding& binding, const Counts& counts);

/// Readers, transforms and writers count on their own, so this catches rows lost or doubled between them.
void CheckCounts(const Plan& plan, const Binding& binding, const Counts& counts);

}  // namespace culvert
