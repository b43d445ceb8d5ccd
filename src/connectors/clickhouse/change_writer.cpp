#include "connectors/clickhouse/change_writer.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/formatted.h"
#include "connectors/clickhouse/inserter.h"
#include "connectors/clickhouse/literals.h"
#include "connectors/clickhouse/syntax.h"
#include "connectors/store/gathering_writer.h"
#include "data/row_keys.h"

namespace culvert::clickhouse {
namespace {

/// Well within the server's usual limits on the size of a query.
constexpr size_t kMostConditionBytes = 100'000;
constexpr size_t kMostConditionValues = 5000;

/// Conditions that together match the keys of the batch. A key that its columns cannot hold is in no row.
Strings KeyConditions(const Insertion& keys, const Batch& all) {
  std::vector<Field> fields;
  arrow::ArrayVector arrays;
  for (const size_t column : keys.columns) {
    fields.push_back(FieldFor(keys.table.columns[column]));
    arrays.push_back(all.rows->column(static_cast<int>(column)));
  }
  std::string unused;
  const Batch batch = CheckedBatch{all, EncodeBlock(fields, arrays, keys.load.rules, unused)}.GoodRows();
  std::vector<Strings> literals;
  for (const auto& [field, column] : std::views::zip(fields, keys.columns))
    literals.push_back(Literals(field.type, *batch.rows->column(static_cast<int>(column))));
  const std::string names = Join(fields, ", ", [](const Field& field) { return QuoteName(field.name); });
  Strings conditions;
  std::string list;
  for (int64_t row = 0, count = 1; row < batch.size(); ++row, ++count) {
    list += Formatted("{}({})", list.empty() ? "" : ", ",
                      Join(literals, ", ", [&](const Strings& values) { return values[row]; }));
    if (row + 1 < batch.size() && list.size() < kMostConditionBytes && count * fields.size() < kMostConditionValues)
      continue;
    conditions.push_back(Formatted("({}) IN ({})", names, std::exchange(list, {})));
    count = 0;
  }
  return conditions;
}

class ChangeWriter final : public store::GatheringWriter {
 public:
  ChangeWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan, RejectSink& rejects)
      : GatheringWriter(context), inserter_(settings, context, plan), rejects_(rejects) {}

 private:
  void Store(std::span<const Batch> batches, const Batch* /*next*/) override {
    Insertion rows = inserter_.Whole(batches.front().table);
    const Load& load = rows.load;
    Insertion keys{load, rows.table, rows.table.IndexesOf(rows.table.primary_key)};
    const Batch all = batches.size() == 1 ? batches[0] : Concatenate(batches);
    const NetChanges net = ReduceByKey(all, keys.columns);
    if (!load.replaces_by_key) {
      TakeOut(keys, Concatenate(std::array{net.removed, net.upserted}));
    } else if (load.deleted_column.empty()) {
      TakeOut(keys, net.removed);
    }
    if (!load.version_column.empty()) rows.constants.emplace_back(load.version_column, NextVersion(load));
    if (net.upserted.size() > 0) inserter_.Insert(rows, RandomId(), {&net.upserted, 1}, rejects_);
    if (!load.replaces_by_key || load.deleted_column.empty() || net.removed.size() == 0) return;
    keys.constants = {{load.version_column, NextVersion(load)}, {load.deleted_column, 1}};
    inserter_.Insert(keys, RandomId(), {&net.removed, 1}, rejects_);
  }

  /// Removes the rows of the batch's keys wherever they lie, so that their old values need not be known.
  void TakeOut(const Insertion& keys, const Batch& batch) {
    if (batch.size() == 0) return;
    const Load& load = keys.load;
    const uint64_t version = load.deleted_column.empty() ? 0 : NextVersion(load);
    const std::string places = Join(load.placing_columns, ", ", QuoteName);
    for (const auto& condition : KeyConditions(keys, batch)) {
      OnAllCopies(inserter_.clients(), load, [&](Client& client, const Shard& shard) {
        const std::string table = QuoteTable(shard.Own(load.into));
        if (!load.deleted_column.empty()) {
          client.Execute(
              Formatted(
                  "INSERT INTO {0} ({1}, {2}, {3}) SELECT DISTINCT {1}, toUInt64({4}), toUInt8(1) FROM {0} WHERE {5}",
                  table, places, QuoteName(load.version_column), QuoteName(load.deleted_column), version, condition),
              {{"insert_allow_materialized_columns", "1"}, {"max_partitions_per_insert_block", "0"}});
        } else if (client.Count(Formatted("SELECT count() FROM {} WHERE {}", table, condition)) > 0) {
          client.Mutate(shard.database, load.into, "DELETE WHERE " + condition);
        }
      });
    }
  }

  /// The time in nanoseconds, but above all versions in the table, in case a clock was set back.
  uint64_t NextVersion(const Load& load) {
    if (looked_at_.insert(load.table.ToString()).second) {
      OnAllCopies(inserter_.clients(), load, [&](Client& client, const Shard& shard) {
        if (load.publish == Load::Publish::kSwap) return;
        const int64_t highest = client.Count(
            Formatted("SELECT max({}) FROM {}", QuoteName(load.version_column), QuoteTable(shard.Own(load.local))));
        version_ = std::max(version_, highest);
      });
    }
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    version_ = std::max(version_ + 1, now.count());
    return version_;
  }

  Inserter inserter_;
  RejectSink& rejects_;
  std::set<std::string> looked_at_;
  int64_t version_ = 0;
};

}  // namespace

std::unique_ptr<Writer> MakeChangeWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan,
                                         RejectSink& rejects) {
  return std::make_unique<ChangeWriter>(settings, context, plan, rejects);
}

}  // namespace culvert::clickhouse
