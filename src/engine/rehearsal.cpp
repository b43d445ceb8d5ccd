#include "engine/rehearsal.h"

#include <algorithm>
#include <ranges>

#include "base/stopping.h"
#include "engine/early_part.h"
#include "engine/read_task.h"

namespace culvert {
namespace {

constexpr std::chrono::seconds kPatience{1};

}  // namespace

Rehearsal::Rehearsal(const Plan& plan, Binding& binding, const RunContext& context, Union ends,
                     const Path& scratch_folder)
    : ends_(std::move(ends)),
      folder_(scratch_folder / ("culvert-" + RandomId())),
      stages_(plan, ends_),
      kept_(folder_.path()),
      bad_rows_({}, plan.settings, 0),
      setup_{plan, binding, context, {}, bad_rows_, stages_, kept_, /*is_rehearsal=*/true} {}

void Rehearsal::RunEarly() {
  if (!stages_.early_origins.empty()) {
    CreateFolders(folder_.path());
    std::filesystem::permissions(folder_.path(), std::filesystem::perms::owner_all);
  }
  std::atomic<int64_t> rows_read = 0;
  RunEarlyPart(setup_, rows_read);
}

void Rehearsal::Run(int64_t first_rows, const Wants& wants, const TransformTask::Deliver& deliver) {
  RunEarly();
  for (const Producer origin : stages_.origins) Read(origin, first_rows, wants, deliver);
}

void Rehearsal::Read(Producer producer, int64_t first_rows, const Wants& wants, const TransformTask::Deliver& deliver) {
  Union reached = stages_.Downstream(setup_.plan, producer, /*early=*/false);
  std::erase_if(reached, [&](Producer end) { return !std::ranges::contains(ends_, end); });
  const auto is_wanted = [&](size_t table) {
    ThrowIfStopped(setup_.context.cancel);
    return std::ranges::any_of(reached, [&](Producer end) { return wants(end, table); });
  };
  const auto tables = std::views::iota(size_t{0}, CountTables(setup_.plan, setup_.binding, {producer}));
  const Origin origin = setup_.OriginOf(producer, /*early=*/false);
  const auto enumerator = origin.source->MakeEnumerator(origin.context, *origin.catalog, {});
  TransformTask transforms(setup_, producer, /*early=*/false, {}, [&](Producer from, const TransformCall& rows) {
    if (std::ranges::contains(ends_, from)) deliver(from, rows);
  });
  std::optional<ReadTask> task;
  std::vector<int64_t> rows_read(tables.size());
  while (std::ranges::any_of(tables, is_wanted)) {
    auto next = enumerator->Next();
    auto* split = std::get_if<Split>(&next);
    if (split == nullptr) break;
    const size_t table = split->table;
    if (!is_wanted(table)) continue;
    if (!task || task->has_split()) task.emplace(setup_, origin);  // a reader cannot leave a split for another
    task->AddSplit(std::move(*split));
    const bool is_endless = setup_.plan.IsEndless({producer});
    for (Clock::time_point deadline = Clock::now() + kPatience; task->has_split() && is_wanted(table);) {
      const auto step = task->Step(deadline, std::max({first_rows, rows_read[table], int64_t{1}}));
      const auto* batch = std::get_if<Batch>(&step);
      if (batch != nullptr) {
        rows_read[table] += batch->size();
        transforms.Push(*batch);
      }
      if (batch != nullptr || !is_endless) deadline = Clock::now() + kPatience;
      if (Clock::now() >= deadline) break;
    }
  }
  transforms.Flush();
}

}  // namespace culvert
