#include "connectors/lake/table.h"

#include <bit>
#include <random>

#include "base/formatted.h"
#include "base/log.h"
#include "base/stopping.h"
#include "base/threads.h"

namespace culvert::lake {
namespace {

Error OnlyWhole() { return {Code::kJob, "tables of this format can only be read whole"}; }

}  // namespace

int64_t TakeNumbers(int64_t count, int64_t floor) {
  static std::mutex mutex;
  static int64_t next = 0;
  const std::scoped_lock lock(mutex);
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  next = std::max({next, floor + 1, now.count()}) + count;
  return next - count;
}

std::deque<int64_t> Table::SnapshotsBetween(std::optional<int64_t> /*after*/, int64_t /*last*/) { throw OnlyWhole(); }

std::vector<Json> Table::PlanAdded(int64_t /*snapshot*/, const Filter& /*filter*/) { throw OnlyWhole(); }

std::unique_ptr<Table> Catalog::Get(const TableId& id) {
  if (auto table = Load(id)) return table;
  throw Error(Code::kJob, Formatted("there is no table '{}'", id.ToString()),
              DidYouMean(id.table, TableNames(id.database)));
}

TableId Lake::IdOf(const std::string& name) const {
  const size_t dot = name.rfind('.');
  return {dot == std::string::npos ? database : name.substr(0, dot), "", name.substr(dot + 1)};
}

void CheckNotStopped(const RunContext& context) { ThrowIfStopped(context.cancel); }

void RetryConflicts(const RunContext& context, const std::function<bool()>& attempt) {
  constexpr int kMostAttempts = 60;
  std::minstd_rand random(std::random_device{}());
  for (int failures = 0; !attempt(); ++failures) {
    const Milliseconds pause(random() % (20U << std::min(failures, 8)));
    if (failures == kMostAttempts || !SleepUntil(Clock::now() + pause, context.cancel))
      throw Error(Code::kContention, "other writers kept changing the table first");
    LogDebug("another writer changed the table first; trying again");
  }
}

std::vector<std::vector<size_t>> ChooseSmallFiles(const std::vector<int64_t>& sizes, int64_t target_bytes) {
  constexpr size_t kFilesPerMerge = 8;
  constexpr int kSmallestTierBits = 16;
  std::map<int, std::vector<size_t>> tiers;  // each of files up to eight times as large as the one below
  for (size_t file = 0; file < sizes.size(); ++file) {
    if (sizes[file] < target_bytes / 4)
      tiers[std::bit_width(static_cast<uint64_t>(sizes[file]) >> kSmallestTierBits) / 3].push_back(file);
  }
  std::vector<std::vector<size_t>> groups;
  for (auto& files : std::views::values(tiers)) {
    if (files.size() >= kFilesPerMerge) groups.push_back(std::move(files));
  }
  return groups;
}

}  // namespace culvert::lake
