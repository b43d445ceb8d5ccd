#include "engine/history.h"

#include <algorithm>
#include <ranges>

#include "engine/stored_format.h"

namespace culvert {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunRecord, id, is_finished, is_by_table, tables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(History, memories, last_finished, runs, finished_on_host)

namespace {

constexpr const char* kName = "history";
constexpr size_t kMostRuns = 10'000;
constexpr size_t kRunsWithTables = 5;

}  // namespace

History History::Load(const JobFolder& folder) {
  const auto content = ReadSealed(kName, folder.path() / kName,
                                  "remove it; cursors then start anew, and finished run ids are forgotten");
  return content ? content->get<History>() : History{};
}

void History::Save(const JobFolder& folder) {
  std::erase_if(runs, [](const RunRecord& run) { return run.id.empty() && run.is_finished; });
  if (runs.size() > kMostRuns) runs.erase(runs.begin(), runs.end() - kMostRuns);
  for (auto& run : runs | std::views::reverse | std::views::drop(kRunsWithTables)) {
    if (run.is_finished) run.tables.clear();
  }
  if (finished_on_host.size() > kMostRuns) finished_on_host.erase(finished_on_host.begin());
  if (!memories.empty() || !runs.empty() || !finished_on_host.empty()) {
    WriteFileAtomically(folder.path() / kName, Seal(kName, *this));
  } else if (std::filesystem::remove(folder.path() / kName)) {
    SyncFolder(folder.path());
  }
  folder.Share();
}

RunRecord* History::Find(const std::string& id) {
  const auto found = std::ranges::find(runs, id, &RunRecord::id);
  return found == runs.end() ? nullptr : &*found;
}

RunRecord& History::Open(const std::string& id) {
  const auto found = std::ranges::find(runs, id, &RunRecord::id);
  if (found == runs.end()) return runs.emplace_back(id);
  std::rotate(found, found + 1, runs.end());
  return runs.back();
}

}  // namespace culvert
