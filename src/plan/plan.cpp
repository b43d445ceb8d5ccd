#include "plan/plan.h"

#include <algorithm>
#include <ranges>

#include "data/java_regex.h"

namespace culvert {

const Transform* TransformNode::For(const TableId& table) const {
  if (const auto found = by_table.find(table.ToString()); found != by_table.end()) return found->second.get();
  return table_pattern.empty() || JavaRegex(table_pattern).Matches(table.ToString()) ? transform.get() : nullptr;
}

Union Plan::InputsOf(Producer producer) const {
  return IsSource(producer) ? Union{} : Union(std::from_range, std::views::join(TransformAt(producer).inputs));
}

Union Plan::SinkInputs() const {
  Union inputs;
  for (const auto& node : sinks) inputs.append_range(node.inputs);
  return inputs;
}

std::vector<size_t> Plan::SourcesOf(const Union& producers) const {
  std::vector<bool> reaches(this->producers());
  for (const Producer producer : producers) reaches[producer] = true;
  for (const Producer producer : std::views::reverse(order)) {
    if (!reaches[producer]) continue;
    for (const Producer input : InputsOf(producer)) reaches[input] = true;
  }
  return {std::from_range, std::views::iota(size_t{0}, sources.size()) |
                               std::views::filter([&](size_t source) -> bool { return reaches[source]; })};
}

bool Plan::IsEndless(const Union& producers) const {
  return settings.streaming && std::ranges::any_of(SourcesOf(producers), [&](size_t source) {
           return sources[source].source->span() != Span::kBounded;
         });
}

bool Plan::IsSinglePass() const {
  return std::ranges::any_of(sinks, [](const SinkNode& node) { return node.sink->traits().single_pass; });
}

}  // namespace culvert
