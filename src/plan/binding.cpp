#include "plan/binding.h"

#include <algorithm>
#include <format>

namespace culvert {
namespace {

void ApplyKey(const Strings& key, TableSchema& table) {
  if (key.empty()) return;
  Strings names;
  for (const size_t index : table.IndexesOf(key)) names.push_back(table.columns[index].name);
  table.key_enforced &= names == table.primary_key;
  table.primary_key = names;
}

void Unite(const TableSchema& other, TableSchema& united) {
  const auto same_type = [](const Column& a, const Column& b) { return a.type->Equals(*b.type); };
  const auto describe = [](const TableSchema& table) {
    return Join(table.columns, ", ", [](const Column& column) { return column.name + " " + TypeName(*column.type); });
  };
  if (!std::ranges::equal(other.columns, united.columns, same_type) || other.ColumnNames() != united.ColumnNames()) {
    throw Error(Code::kJob, std::format("one sink reads both ({}) and ({})", describe(united), describe(other)),
                "sources that feed one sink need the same columns and types");
  }
  for (size_t i = 0; i < united.columns.size(); ++i) {
    Column& column = united.columns[i];
    if (column.native_type != other.columns[i].native_type) column = {column.name, column.type, column.nullable};
    column.nullable |= other.columns[i].nullable;
  }
  united.key_enforced = false;
  united.has_changes |= other.has_changes;
}

void ApplyColumnMap(const std::map<std::string, std::string>& column_map, std::vector<TableSchema>& tables) {
  for (const auto& old_name : std::views::keys(column_map)) {
    const auto has_it = [&](const TableSchema& table) { return table.Find(old_name).has_value(); };
    if (std::ranges::none_of(tables, has_it)) tables.front().IndexOf(old_name);  // throws
  }
  for (auto& table : tables) {
    std::vector<std::pair<size_t, std::string>> renames;
    for (const auto& [old_name, new_name] : column_map) {
      if (const auto index = table.Find(old_name)) renames.emplace_back(*index, new_name);
    }
    table.Rename(renames);
  }
}

/// Looks up the columns of a sink's existing tables, asking it once for each table.
auto TargetColumnFinder(const SinkNode& node, const RunContext& context) {
  return
      [&node, lookup = node.sink->ExistingTables(context), known = std::map<std::string, std::optional<TableSchema>>()](
          const TableId& id, const std::string& name) mutable -> std::optional<Column> {
        const auto [entry, is_new] = known.try_emplace(id.ToString());
        std::optional<TableSchema>& table = entry->second;
        if (is_new && lookup) table = lookup(id);
        if (!table) return std::nullopt;
        const auto renamed = node.column_map.find(name);
        const auto index = table->Find(renamed != node.column_map.end() ? renamed->second : name);
        if (!index) return std::nullopt;
        const Column& target = table->columns[*index];
        return Column{.name = name, .type = target.type, .meaning = target.meaning, .native_type = target.native_type};
      };
}

Wishes WishesFor(const Plan& plan, size_t source, const RunContext& context, bool may_sample) {
  std::vector<const SinkNode*> readers;
  for (const auto& node : plan.sinks) {
    if (std::ranges::contains(node.inputs, source)) readers.push_back(&node);
  }
  const auto all = [](const auto& nodes, const auto& has) { return std::ranges::all_of(nodes, has); };
  const std::string system = readers.front()->sink->traits().system;
  Wishes wishes{
      .excluded_columns = plan.sources[source].excluded_columns,
      .text_is_enough = all(readers, [](const SinkNode* node) { return node->sink->traits().untyped_text; }),
      .may_sample = may_sample && all(plan.sinks, [](const SinkNode& node) { return node.sink->traits().single_pass; }),
      .native_system =
          all(readers, [&](const SinkNode* node) { return node->sink->traits().system == system; }) ? system : ""};
  if (readers.size() == 1) wishes.target_column = TargetColumnFinder(*readers.front(), context);
  return wishes;
}

}  // namespace

RunContext SourceContext(const Plan& plan, size_t source, RunContext job_context) {
  job_context.parallelism = plan.sources[source].parallelism;
  return job_context;
}

RunContext SinkContext(const Plan& plan, size_t sink, RunContext job_context) {
  job_context.parallelism = plan.sinks[sink].parallelism;
  job_context.run_id += std::format("s{}", sink);
  return job_context;
}

RunContext MakeContext(const Plan& plan, const std::stop_token& cancel) {
  constexpr int64_t kGuessedRowBytes = 256;
  const Settings& settings = plan.settings;
  RunContext context{
      .parallelism = settings.parallelism,
      .memory_bytes = settings.memory_bytes / static_cast<int64_t>(std::max(plan.sources.size(), plan.sinks.size())),
      .streaming = settings.streaming,
      .checkpoints = !plan.IsSinglePass(),
      .cancel = cancel};
  const int64_t rows_by_bytes = settings.bytes_per_second > 0 ? settings.bytes_per_second / kGuessedRowBytes + 1 : 0;
  for (const int64_t rate : {settings.rows_per_second, rows_by_bytes}) {
    const int64_t half_second = std::max<int64_t>(rate / 2, 1);
    if (rate > 0 && (context.max_split_rows == 0 || half_second < context.max_split_rows))
      context.max_split_rows = half_second;
  }
  return context;
}

std::vector<TableSchema> SinkInputs(const Plan& plan, const SinkNode& sink,
                                    const std::vector<SourceCatalog>& catalogs) {
  std::vector<TableSchema> inputs;
  for (const size_t source : sink.inputs) {
    std::vector<TableSchema> tables = catalogs[source].tables;
    for (auto& table : tables) ApplyKey(plan.sources[source].key, table);
    if (sink.inputs.size() > 1 && tables.size() > 1) {
      throw Error(Code::kJob, "a source of several tables cannot share a sink with another source",
                  "give it a sink of its own");
    }
    if (inputs.empty()) {
      inputs = std::move(tables);
    } else {
      Unite(tables.front(), inputs.front());
    }
  }
  ApplyColumnMap(sink.column_map, inputs);
  return inputs;
}

std::string SourceNameOf(const Plan& plan, const Binding& binding, size_t sink, size_t target) {
  return Join(plan.sinks[sink].inputs, " + ",
              [&](size_t source) { return binding.catalogs[source].tables[target].id.ToString(); });
}

Binding Bind(const Plan& plan, const RunContext& context, bool may_sample) {
  Binding binding;
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    const SourceNode& node = plan.sources[i];
    binding.catalogs.push_back(
        node.source->Discover(SourceContext(plan, i, context), WishesFor(plan, i, context, may_sample)));
  }
  for (const auto& node : plan.sinks) {
    const RunContext sink_context = SinkContext(plan, binding.sinks.size(), context);
    binding.sinks.push_back(node.sink->Plan(sink_context, SinkInputs(plan, node, binding.catalogs)));
    binding.sinks.back().location = node.sink->traits().location;
  }
  return binding;
}

}  // namespace culvert
