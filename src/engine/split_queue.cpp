#include "engine/split_queue.h"

#include "base/stopping.h"
#include "engine/read_task.h"

namespace culvert {

SplitQueue::SplitQueue(const Source& source, const RunContext& context, const SourceCatalog& catalog)
    : source_(source), context_(context), catalog_(catalog), enumerator_(source.MakeEnumerator(context, catalog, {})) {}

void SplitQueue::Share(size_t threads, const std::function<void()>& work) {
  ParallelFor(threads, threads, [&](size_t /*worker*/, size_t /*item*/) {
    try {
      work();
    } catch (...) {
      has_failed_ = true;
      throw;
    }
  });
}

std::optional<std::pair<Split, int64_t>> SplitQueue::Next() {
  const std::scoped_lock lock(mutex_);
  while (!has_ended_ && GoesOn()) {
    auto next = enumerator_->Next();
    if (auto* split = std::get_if<Split>(&next)) return std::pair(std::move(*split), places_++);
    has_ended_ = std::holds_alternative<End>(next);
    if (!has_ended_) SleepUntil(Clock::now() + kStepTime, context_.cancel);
  }
  return std::nullopt;
}

bool SplitQueue::GoesOn() const {
  ThrowIfStopped(context_.cancel);
  return !has_failed_;
}

void SplitQueue::ReadAll(const std::function<bool(size_t)>& wants,
                         const std::function<void(const CheckedBatch&)>& visit) {
  Share(context_.parallelism, [&] {
    std::unique_ptr<Reader> reader;
    while (const auto next = Next()) {
      if (!wants(next->first.table)) continue;
      if (reader == nullptr) reader = source_.MakeReader(context_, catalog_);
      for (reader->Open(next->first); GoesOn();) {
        auto fetched = reader->Fetch(Clock::now() + kStepTime);
        if (std::holds_alternative<End>(fetched)) break;
        auto* rows = std::get_if<CheckedBatch>(&fetched);
        if (rows == nullptr) continue;
        rows->batch.table = next->first.table;
        visit(*rows);
      }
    }
  });
}

}  // namespace culvert
