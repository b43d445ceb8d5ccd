#include "plan/stages.h"

#include <algorithm>
#include <ranges>

namespace culvert {

Stages::Stages(const Plan& plan, const Union& ends)
    : is_needed(plan.producers()), is_early(plan.producers()), is_kept(plan.producers()) {
  std::vector<bool> flows_late(plan.producers());
  for (const Producer end : ends) is_needed[end] = flows_late[end] = true;
  for (const Producer producer : std::views::reverse(plan.order)) {
    if (!is_needed[producer] || plan.IsSource(producer)) continue;
    const TransformNode& node = plan.TransformAt(producer);
    if (node.pace == Pace::kWhole) is_early[producer] = true;
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      for (const Producer feeder : node.inputs[input]) {
        is_needed[feeder] = true;
        if (!node.Streams(input)) is_kept[feeder] = true;
        (node.Streams(input) && !is_early[producer] ? flows_late : is_early)[feeder] = true;
      }
    }
  }
  for (const Producer producer : plan.order) {
    const bool starts_rows = plan.IsSource(producer) || plan.TransformAt(producer).pace == Pace::kWhole;
    if (is_early[producer] && starts_rows) early_origins.push_back(producer);
    if (!flows_late[producer] || !(is_early[producer] || starts_rows)) continue;
    origins.push_back(producer);
    if (is_early[producer]) is_kept[producer] = true;
  }
}

Union Stages::Downstream(const Plan& plan, Producer origin, bool early) const {
  Union reached{origin};
  for (const Producer producer : plan.order) {
    if (plan.IsSource(producer) || !is_needed[producer] || is_early[producer] != early) continue;
    const TransformNode& node = plan.TransformAt(producer);
    if (node.pace != Pace::kWhole && std::ranges::find_first_of(reached, node.inputs[node.stream]) != reached.end())
      reached.push_back(producer);
  }
  return reached;
}

}  // namespace culvert
