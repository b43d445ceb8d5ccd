#include "engine/early_part.h"

#include <algorithm>
#include <mutex>

#include "base/fail_point.h"
#include "base/log.h"
#include "engine/read_task.h"
#include "engine/transform_task.h"
#include "plan/discovery.h"

namespace culvert {
namespace {

constexpr Milliseconds kStepTime{50};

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
      FailPoint("early.origin_done");
    }
    setup_.kept.Save(WantedLater());
    output_.states.clear();
    return std::move(output_);
  }

 private:
  /// One thread's way from an origin to the kept rows.
  class Lane {
   public:
    Lane(EarlyPart& part, Producer origin)
        : part_(part),
          writer_(part.setup_.kept),
          transforms_(part.setup_, origin, /*early=*/true, {}, [this](Producer producer, const TransformCall& rows) {
            if (part_.setup_.stages.is_kept[producer]) writer_.Write(producer, rows.batch, place_);
          }) {}

    void Push(const Batch& batch, int64_t place) {
      place_ = place;
      transforms_.Push(batch);
    }

    void Finish(EpochOutput output) {
      transforms_.Flush();
      output.Add(transforms_.TakeSnapshot());
      const std::scoped_lock lock(part_.mutex_);
      part_.setup_.kept.Add(writer_);
      part_.output_.Add(output);
    }

   private:
    EarlyPart& part_;
    int64_t place_ = 0;
    KeptRows::Writer writer_;
    TransformTask transforms_;
  };

  void CheckCancel() const {
    if (setup_.context.cancel.stop_requested()) throw Error(Code::kTransient, "the job was stopped");
  }

  void ReadSource(Producer producer) {
    const Origin origin = setup_.OriginOf(producer, /*early=*/true);
    const auto enumerator = origin.source->MakeEnumerator(origin.context, *origin.catalog, {});
    const bool has_state = HasState(setup_.plan, setup_.stages.Downstream(setup_.plan, producer, /*early=*/true));
    const size_t readers = has_state ? 1 : origin.context.parallelism;
    has_ended_ = false;
    ParallelFor(readers, readers, [&](size_t /*worker*/, size_t /*item*/) {
      try {
        ReadSplits(origin, *enumerator);
      } catch (...) {
        has_failed_ = true;
        throw;
      }
    });
  }

  /// The next split with its place in the source's order.
  std::optional<std::pair<Split, int64_t>> NextSplit(Enumerator& enumerator) {
    const std::scoped_lock lock(enumerator_mutex_);
    while (!has_ended_ && !has_failed_) {
      CheckCancel();
      auto next = enumerator.Next();
      if (auto* split = std::get_if<Split>(&next)) return std::pair(std::move(*split), ++places_);
      has_ended_ = std::holds_alternative<End>(next);
      if (!has_ended_) SleepUntil(Clock::now() + kStepTime, setup_.context.cancel);
    }
    return std::nullopt;
  }

  void ReadSplits(const Origin& origin, Enumerator& enumerator) {
    ReadTask task(setup_, origin);
    Lane lane(*this, origin.producer);
    while (auto next = NextSplit(enumerator)) {
      for (task.AddSplit(std::move(next->first)); task.has_split() && !has_failed_; CheckCancel()) {
        const auto step = task.Step(Clock::now() + kStepTime);
        const auto* batch = std::get_if<Batch>(&step);
        if (batch == nullptr) continue;
        rows_read_ += batch->size();
        lane.Push(*batch, next->second);
      }
    }
    if (!has_failed_) lane.Finish(task.TakeSnapshot().output);
  }

  void RunWhole(Producer producer) {
    const TransformNode& node = setup_.plan.TransformAt(producer);
    Lane lane(*this, producer);
    EpochOutput output;
    ++places_;
    for (size_t table = 0; table < CountTables(setup_.plan, setup_.binding, {producer}); ++table) {
      output.counts.Add(Counts::kTaken, producer, table, setup_.kept.TableOf(node.inputs[node.stream], table)->rows());
      setup_.TransformerOf(producer, table)->Run([&](std::shared_ptr<arrow::RecordBatch> rows) {
        output.counts.Add(Counts::kGiven, producer, table, rows->num_rows());
        lane.Push({table, std::move(rows)}, places_);
      });
      CheckCancel();
    }
    lane.Finish(std::move(output));
  }

  /// By producer, whether the main part reads its kept rows.
  std::vector<bool> WantedLater() const {
    std::vector<bool> is_wanted(setup_.plan.producers());
    for (const Producer origin : setup_.stages.origins) is_wanted[origin] = true;
    for (const Producer producer : setup_.plan.order) {
      if (setup_.stages.is_early[producer]) continue;
      for (const Producer input : setup_.plan.InputsOf(producer)) is_wanted[input] = true;
    }
    return is_wanted;
  }

  const TaskSetup& setup_;
  std::atomic<int64_t>& rows_read_;
  std::mutex enumerator_mutex_;
  bool has_ended_ = false;
  int64_t places_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::mutex mutex_;
  EpochOutput output_;
};

}  // namespace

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
