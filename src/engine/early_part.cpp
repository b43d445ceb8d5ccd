#include "engine/early_part.h"

#include <algorithm>
#include <mutex>

#include "base/fail_point.h"
#include "base/log.h"
#include "base/stopping.h"
#include "engine/read_task.h"
#include "engine/split_queue.h"
#include "plan/discovery.h"

namespace culvert {
namespace {

class EarlyPart {
 public:
  EarlyPart(const TaskSetup& setup, std::atomic<int64_t>& rows_read) : setup_(setup), rows_read_(rows_read) {}

  EpochOutput Run() {
    for (const Producer origin : setup_.stages.early_origins) {
      if (setup_.plan.IsSource(origin)) {
        ReadSource(origin);
      } else {
        RunWhole(origin);
      }
      first_place_ += kPlacesOfOrigin;
      FailPoint("early.origin_done");
    }
    SaveKeptRows(setup_);
    output_.states.clear();
    return std::move(output_);
  }

 private:
  void Finish(KeepingLane& lane, EpochOutput output) {
    output.Add(lane.Finish());
    const std::scoped_lock lock(mutex_);
    setup_.kept.Add(lane.writer());
    output_.Add(output);
  }

  void ReadSource(Producer producer) {
    const Origin origin = setup_.OriginOf(producer, /*early=*/true);
    const bool has_state = HasState(setup_.plan, setup_.stages.Downstream(setup_.plan, producer, /*early=*/true));
    SplitQueue splits(*origin.source, origin.context, *origin.catalog);
    splits.Share(has_state ? 1 : origin.context.parallelism, [&] { ReadSplits(origin, splits); });
  }

  void ReadSplits(const Origin& origin, SplitQueue& splits) {
    ReadTask task(setup_, origin);
    KeepingLane lane(setup_, origin.producer);
    while (auto next = splits.Next()) {
      task.ReadSplit(
          std::move(next->first), [&] { return splits.GoesOn(); },
          [&](const Batch& batch) {
            rows_read_ += batch.size();
            lane.Push(batch, first_place_ + next->second);
          });
    }
    if (splits.GoesOn()) Finish(lane, task.TakeSnapshot().output);
  }

  void RunWhole(Producer producer) {
    const TransformNode& node = setup_.plan.TransformAt(producer);
    KeepingLane lane(setup_, producer);
    EpochOutput output;
    for (size_t table = 0; table < CountTables(setup_.plan, setup_.binding, {producer}); ++table) {
      output.counts.Add(Counts::kTaken, producer, table, setup_.kept.TableOf(node.inputs[node.stream], table)->rows());
      setup_.TransformerOf(producer, table)->Run([&](std::shared_ptr<arrow::RecordBatch> rows) {
        output.counts.Add(Counts::kGiven, producer, table, rows->num_rows());
        lane.Push({table, std::move(rows)}, first_place_);
      });
      ThrowIfStopped(setup_.context.cancel);
    }
    Finish(lane, std::move(output));
  }

  const TaskSetup& setup_;
  std::atomic<int64_t>& rows_read_;
  int64_t first_place_ = 0;  ///< Of the origin that is being read, in the order of all kept rows.
  std::mutex mutex_;
  EpochOutput output_;
};

}  // namespace

KeepingLane::KeepingLane(const TaskSetup& setup, Producer origin)
    : writer_(setup.kept),
      transforms_(setup, origin, /*early=*/true, {}, [this, &setup](Producer producer, const TransformCall& rows) {
        if (setup.stages.is_kept[producer]) writer_.Write(producer, rows.batch, place_);
      }) {}

void KeepingLane::Push(const Batch& batch, int64_t place) {
  place_ = place;
  transforms_.Push(batch);
}

EpochOutput KeepingLane::Finish() {
  transforms_.Flush();
  return transforms_.TakeSnapshot();
}

void SaveKeptRows(const TaskSetup& setup) {
  std::vector<bool> is_wanted(setup.plan.producers());
  for (const Producer origin : setup.stages.origins) is_wanted[origin] = true;
  for (const Producer producer : setup.plan.order) {
    if (setup.stages.is_early[producer]) continue;
    for (const Producer input : setup.plan.InputsOf(producer)) is_wanted[input] = true;
  }
  setup.kept.Save(is_wanted);
}

EpochOutput RunEarlyPart(const TaskSetup& setup, std::atomic<int64_t>& rows_read) {
  return setup.stages.early_origins.empty() ? EpochOutput{} : EarlyPart(setup, rows_read).Run();
}

bool RediscoverLookups(const TaskSetup& setup) {
  const Stages& stages = setup.stages;
  const bool is_partly_written =
      std::ranges::any_of(stages.origins, [&](Producer origin) -> bool { return stages.is_kept[origin]; });
  if (!setup.plan.settings.streaming || is_partly_written) return false;
  std::vector<SourceCatalog> catalogs = setup.binding.catalogs;
  for (size_t source = 0; source < catalogs.size(); ++source) {
    if (!stages.is_early[source]) continue;
    catalogs[source] = Discover(setup.plan, source, setup.context, {});
    if (Json(catalogs[source].tables) == Json(setup.binding.catalogs[source].tables)) continue;
    LogWarning("the columns of a lookup have changed, so the rows read earlier stay in use until --fresh");
    return false;
  }
  setup.binding.catalogs = std::move(catalogs);
  return true;
}

}  // namespace culvert
