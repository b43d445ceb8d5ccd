#include "verify/repair.h"

#include <format>
#include <ranges>

#include "data/cast.h"
#include "engine/dead_letters.h"

namespace culvert::verify {
namespace {

/// Turns a row that does not fit into an error.
class NoRejects final : public RejectSink {
 public:
  explicit NoRejects(RejectOrigin origin) : origin_(std::move(origin)) {}

  int64_t Room() const override { return 0; }
  void Add(std::span<const CheckedBatch> refused) override {
    for (const auto& rows : refused) no_room_.Admit(rows, origin_);
  }

 private:
  RejectOrigin origin_;
  DeadLetters no_room_{{}, {}, 0};
};

int64_t ApplySide(const Sink& sink, const RunContext& context, const Pair& pair, size_t side, Pile& rows,
                  size_t label) {
  const bool deletes = side == pair.target_side();
  const RowHasher& hasher = pair.sides[side].hasher;
  TableSchema input = pair.sides[side].table;
  input.id = pair.sides[deletes ? 0 : side].table.id;
  input.has_changes = true;
  input.primary_key.clear();
  for (const size_t column : hasher.key) input.primary_key.push_back(input.columns[hasher.places[column]].name);
  SinkPlan plan = sink.Plan(context, {input});
  const auto committer = sink.MakeCommitter(context, plan);
  committer->Begin();
  const Target& target = plan.targets[0];
  const BatchCaster caster(target.schema, target.sources);
  NoRejects unfit({input, pair.result.source, target.name});
  NoRejects refused({target.schema, pair.result.source, target.name});
  const auto writer = sink.MakeWriter(context, plan, refused);
  int64_t count = 0;
  rows.ForEach(label, [&](const Batch& batch) {
    if (batch.table != side) return;
    const Batch changes{0, batch.rows, std::vector(batch.size(), deletes ? RowKind::kDelete : RowKind::kUpdateAfter)};
    const CheckedBatch cast = caster.Cast(changes);
    if (!cast.errors.empty()) unfit.Add(std::array{CheckedBatch{changes, cast.errors}});
    writer->Write(cast.batch);
    count += batch.size();
  });
  committer->Commit(writer->Prepare());
  committer->Finish({&count, 1});
  return count;
}

}  // namespace

int64_t Repair(const Sink& sink, const RunContext& context, const Pair& pair, Pile& rows, size_t label) {
  const std::unique_ptr<Sink> upserting = dynamic_cast<const VerifiableSink&>(sink).Upserting();
  if (upserting == nullptr || !pair.has_key()) {
    throw Error(Code::kJob, "only a table with a key can be repaired",
                upserting == nullptr ? "copy it again with mode replace" : "name one with --key");
  }
  int64_t count = 0;
  for (const size_t side : std::views::iota(size_t{0}, pair.sides.size()) | std::views::reverse) {
    if (side != pair.target_side() || pair.target.source != nullptr)
      count += ApplySide(*upserting, context, pair, side, rows, label);
  }
  return count;
}

}  // namespace culvert::verify
