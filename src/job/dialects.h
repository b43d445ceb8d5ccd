// From a parsed file to jobs, in each of the two layouts.
#pragma once

#include "job/job_spec.h"

namespace culvert {

JobSpec ReadSeaTunnelJob(ConfigNode root, const Variables& variables, Diagnostics& diagnostics);

std::vector<JobSpec> ReadMoleJobs(ConfigNode root, const Variables& variables, Diagnostics& diagnostics);

/// Lays a later Mole file over an earlier one. Pipelines merge by name.
void MergeMoleFiles(ConfigNode& earlier, const ConfigNode& later);

/// Fills `${NAME}` and `${NAME:default}` from `variables` and the environment; throws for one that is not set.
/// Values that go into a URL's user or password are escaped.
std::string FillMoleVariables(const std::string& text, const Variables& variables);

}  // namespace culvert
