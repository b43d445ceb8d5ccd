#pragma once

#include <vector>

#include "plan/plan.h"

namespace culvert {

/// A plan with its tables known: what the sources hold and where the sinks will put it.
struct Binding {
  std::vector<SourceCatalog> catalogs;  ///< By source.
  std::vector<SinkPlan> sinks;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Binding, catalogs, sinks)

// A sink with one source has a target for each of its tables. One with several is a union of single tables. So in
// both cases table N of an input goes to target N.

/// A plugin's own context. Each sink has its own run id, so that two may share a folder or a database.
RunContext SourceContext(const Plan& plan, size_t source, RunContext job_context);
RunContext SinkContext(const Plan& plan, size_t sink, RunContext job_context);

/// The context of a new run of `plan`, without a run id.
RunContext MakeContext(const Plan& plan, const std::stop_token& cancel);

/// Asks the sources and sinks, and changes none of them. With `may_sample`, types may be guessed from a sample if
/// every sink can start again.
Binding Bind(const Plan& plan, const RunContext& context, bool may_sample);

/// The names of the source tables that feed a target.
std::string SourceNameOf(const Plan& plan, const Binding& binding, size_t sink, size_t target);

/// The tables as a sink gets them: with the `key` option applied, unions made and columns renamed.
std::vector<TableSchema> SinkInputs(const Plan& plan, const SinkNode& sink, const std::vector<SourceCatalog>& catalogs);

}  // namespace culvert
