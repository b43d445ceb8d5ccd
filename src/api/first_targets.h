#pragma once

#include <set>

#include "api/sink.h"

namespace culvert {

/// The index of the first target of each name, for what is done once for a table that several inputs go to.
inline std::vector<size_t> FirstTargets(const SinkPlan& plan) {
  std::set<std::string_view> names;
  std::vector<size_t> firsts;
  for (size_t target = 0; target < plan.targets.size(); ++target) {
    if (names.insert(plan.targets[target].name).second) firsts.push_back(target);
  }
  return firsts;
}

}  // namespace culvert
