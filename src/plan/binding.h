#pragma once

#include <vector>

#include "plan/plan.h"

namespace culvert {

/// What a transform makes of one table.
struct BoundTable {
  TableSchema output;
  Json learned;
};

/// A plan with its tables known: what the sources hold, what the transforms make of it and where the sinks put it.
struct Binding {
  std::vector<SourceCatalog> catalogs;              ///< By source.
  std::vector<std::vector<BoundTable>> transforms;  ///< By transform and table.
  std::vector<SinkPlan> sinks;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BoundTable, output, learned)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Binding, catalogs, transforms, sinks)

// A step with one input has a table for each of that input's. A union is of single tables, and so are a query's inputs
// after its first. So table N of an input becomes table N of the output, and goes to target N.

/// A plugin's own context. Each sink has its own run id, so that two may share a folder or a database.
RunContext SourceContext(const Plan& plan, size_t source, RunContext job_context);
RunContext SinkContext(const Plan& plan, size_t sink, RunContext job_context);

/// The context of a new run of `plan`, without a run id.
RunContext MakeContext(const Plan& plan, const std::stop_token& cancel);

size_t CountTables(const Plan& plan, const Binding& binding, const Union& producers);

/// A table as later steps get it: with `key` and `column_names` applied, and the union made.
TableSchema TableOf(const Plan& plan, const Binding& binding, const Union& producers, size_t table);

/// The tables as a sink gets them, with its own renames too.
std::vector<TableSchema> SinkInputs(const Plan& plan, const SinkNode& sink, const Binding& binding);

/// The names of the source tables whose rows become that table of `producers`.
std::string SourceNameOf(const Plan& plan, const Binding& binding, const Union& producers, size_t table);

/// What a transform is bound to for one table, without its kept rows. Its inputs must be in `binding`.
TransformSetup SetupOf(const Plan& plan, const Binding& binding, Producer transform, size_t table, RunContext context);

/// Null for a table that passes unchanged. Mistakes are placed in the job file.
std::unique_ptr<Transformer> MakeTransformer(const TransformNode& node, const TransformSetup& setup);

}  // namespace culvert
