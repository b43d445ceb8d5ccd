#include "transforms/builtin.h"

#include <array>

#include "base/formatted.h"
#include "transforms/json/register.h"

namespace culvert {
namespace {

/// A transform of SeaTunnel's that culvert does not have, so that its name gets a better answer than "unknown".
void AddRefused(const std::string& name, const std::string& need, const std::string& alternative, Registry& registry) {
  registry.transforms.push_back({.name = name,
                                 .summary = Formatted("Not supported, as it needs {}: {}.", need, alternative),
                                 .options = {{.key = "*", .role = OptionRole::kIgnored}},
                                 .make = [=](const Options& /*options*/) -> std::unique_ptr<Transform> {
                                   throw Error(Code::kJob, Formatted("{} is not supported, as it needs {}", name, need),
                                               alternative);
                                 }});
}

}  // namespace

void RegisterTransforms(Registry& registry) {
  RegisterColumnTransforms(registry);
  RegisterRowKindTransforms(registry);
  RegisterReplaceTransforms(registry);
  RegisterSplitTransforms(registry);
  RegisterMask(registry);
  RegisterTimestampAdd(registry);
  registry.transforms.append_range(
      std::array{transforms::JsonPathPlugin(), transforms::ExtractorPlugin(), transforms::SparkJsonPlugin()});
  RegisterSql(registry);
  RegisterScript(registry);
  RegisterIpLocation(registry);
  RegisterWindowAggregate(registry);
  AddRefused("DynamicCompile", "a JVM", "write the code in JavaScript for script-processor, or as a query for Sql",
             registry);
  for (const char* name : {"LLM", "Embedding"}) {
    AddRefused(name, "a model service",
               "call the model from a program of your own, on rows that a file or database sink has stored, and join "
               "its answers with Sql",
               registry);
  }
}

}  // namespace culvert
