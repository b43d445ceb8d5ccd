#include "engine/preview.h"

#include "engine/dead_letters.h"
#include "plan/binding.h"

namespace culvert {
namespace {

/// By table.
std::vector<std::vector<Batch>> ReadFirstRows(const Source& source, const RunContext& context,
                                              const SourceCatalog& catalog, int64_t wanted, DeadLetters& bad_rows) {
  std::vector<std::vector<Batch>> batches(catalog.tables.size());
  std::vector<int64_t> missing(catalog.tables.size(), wanted);
  const auto enumerator = source.MakeEnumerator(context, catalog, {});
  while (std::ranges::max(missing) > 0) {
    const auto next = enumerator->Next();
    const auto* split = std::get_if<Split>(&next);
    if (split == nullptr) break;
    if (missing[split->table] == 0) continue;
    const auto reader = source.MakeReader(context, catalog);
    reader->Open(*split);
    while (missing[split->table] > 0) {
      const auto fetched = reader->Fetch(Clock::now() + std::chrono::seconds(1));
      const auto* rows = std::get_if<CheckedBatch>(&fetched);
      if (rows == nullptr) break;
      const CheckedBatch first = rows->Slice(0, std::min(missing[split->table], rows->batch.size()));
      const TableSchema& table = catalog.tables[split->table];
      bad_rows.Admit(first, {table, table.id.ToString()});
      missing[split->table] -= batches[split->table].emplace_back(first.GoodRows()).size();
    }
  }
  return batches;
}

}  // namespace

void Preview(const Plan& plan, int64_t rows,
             const std::function<void(const SinkNode&, const TableSchema&, const std::vector<Batch>&)>& show) {
  const RunContext job_context = MakeContext(plan, {});
  DeadLetters bad_rows({}, plan.settings.max_rejects, 0);  // counted against the limit, and not stored
  std::vector<SourceCatalog> catalogs;
  std::vector<std::vector<std::vector<Batch>>> batches;
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    const RunContext context = SourceContext(plan, i, job_context);
    const Source& source = *plan.sources[i].source;
    catalogs.push_back(
        source.Discover(context, {.excluded_columns = plan.sources[i].excluded_columns, .may_sample = true}));
    batches.push_back(ReadFirstRows(source, context, catalogs.back(), rows, bad_rows));
  }
  for (const auto& sink : plan.sinks) {
    const std::vector<TableSchema> inputs = SinkInputs(plan, sink, catalogs);
    for (size_t table = 0; table < inputs.size(); ++table) {
      std::vector<Batch> shown;
      int64_t missing = rows;
      for (const size_t source : sink.inputs) {
        for (const auto& batch : batches[source][table])
          missing -= shown.emplace_back(batch.Slice(0, std::min(missing, batch.size()))).size();
      }
      show(sink, inputs[table], shown);
    }
  }
}

}  // namespace culvert
