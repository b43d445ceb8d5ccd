#include "connectors/cdc/reviser.h"

#include <algorithm>
#include <ranges>

#include "base/formatted.h"
#include "base/log.h"
#include "base/wall_clock.h"
#include "connectors/cdc/column_changes.h"
#include "connectors/cdc/output.h"
#include "connectors/cdc/snapshot.h"
#include "connectors/cdc/tables.h"
#include "connectors/sql/table_choice.h"

namespace culvert::cdc {
namespace {

using Rows = TableChange::Rows;
using Status = Captured::Status;

class Reviser {
 public:
  Reviser(const Dialect& dialect, const RunContext& context, const SourceCatalog& catalog)
      : dialect_(dialect),
        settings_(dialect.settings()),
        context_(context),
        server_(dialect.Reach(context)),
        connection_(server_.Connect(context)),
        catalog_(catalog),
        capture_(catalog.details),
        scout_(dialect, *connection_, capture_),
        is_first_(capture_.position.is_null()) {}

  Revision Run(const SourcePosition& position, const Strings& resnapshot) {
    LogSpec log{capture_.position, capture_.version};
    if (!position.unfinished.empty()) log = position.unfinished.front().spec;
    capture_.position = log.position;
    capture_.version = log.version;
    if (position.enumerator.contains("table")) {
      RecordCopied(position.enumerator, capture_);
      capture_.is_new = false;
    }
    const std::vector<TableId> listed = scout_.List();
    LeaveUnchosen(listed);
    Request(log.is_lost ? Strings{"*"} : resnapshot, listed);
    for (const auto& alteration : log.alterations) Follow(alteration);
    FindTablesToCopy(listed);
    if (!to_copy_.empty() || log.is_lost) MarkTables();
    catalog_.estimated_rows = 0;
    for (const size_t index : capture_.CopyOrder()) catalog_.estimated_rows += capture_.tables[index].rows;
    catalog_.details = capture_;
    return {std::move(catalog_), Json::object(), {std::from_range, std::views::values(changes_)}};
  }

 private:
  static Error Altering(const TableId& table) {
    return {Code::kTransient, Formatted("'{}' is being altered or dropped", table.ToString())};
  }

  /// Why a table is copied.
  struct Cause {
    Rows rows = Rows::kStay;  ///< kStay if no target has rows of it.
    std::string reason;
  };

  const TableId& IdOf(size_t table) const { return capture_.tables[table].logged.id; }

  void LeaveUnchosen(const std::vector<TableId>& listed) {
    for (auto& table : capture_.tables) {
      const TableId& id = table.logged.id;
      if (table.status == Status::kIdle || std::ranges::contains(listed, id)) continue;
      // One that has been dropped since is followed up to there.
      if (table.status == Status::kFollowing && scout_.MayChoose(id)) continue;
      LogInfo("{} is no longer followed; its targets stay as they are", id.ToString());
      table.status = Status::kIdle;
    }
  }

  void Request(const Strings& patterns, const std::vector<TableId>& listed) {
    for (const auto& pattern : patterns) {
      bool matches = false;
      for (size_t i = 0; i < capture_.tables.size(); ++i) {
        if (!sql::TableFinder::Excludes(pattern, IdOf(i))) continue;
        matches = is_requested_ = true;
        capture_.tables[i].status = Status::kIdle;
        if (!is_first_ && std::ranges::contains(listed, IdOf(i)))
          to_copy_[i] = {Rows::kRequested, "is to be copied again"};
      }
      if (!matches) throw Error(Code::kJob, Formatted("--resnapshot: this job follows no table called '{}'", pattern));
    }
  }

  void Follow(const Alteration& alteration) {
    const size_t index = alteration.table;
    Captured& table = capture_.tables[index];
    if (table.status == Status::kIdle) return;
    if (!alteration.native.is_null()) table.native = alteration.native;
    const std::string name = IdOf(index).ToString();
    std::string reason = alteration.reason;
    if (alteration.kind == Alteration::Kind::kTruncated) {
      LogInfo("{} was truncated{}", name, settings_.ignores_truncation ? ", which is not passed on" : "");
      if (settings_.ignores_truncation) return;
      changes_[index] = {.table = index,
                         .rows = Rows::kTruncated,
                         .reason = Formatted("'{}' was truncated", name),
                         .deleted_flag = settings_.soft_deletes ? kDeletedFlag : ""};
      return;
    }
    if (alteration.kind == Alteration::Kind::kColumns) {
      changes_[index] = FollowColumns(settings_, capture_, alteration, table, catalog_.tables[index]);
      if (changes_[index].rows == Rows::kStay) return;
      reason = changes_[index].reason;
    }
    if (alteration.kind == Alteration::Kind::kGone) LogWarning("{} {}; its targets stay", name, reason);
    table.status = Status::kIdle;
    reasons_[index] = reason;
  }

  std::optional<Captured> Describe(const TableId& id, Obstacles& obstacles) const {
    try {
      return scout_.Describe(id, obstacles);
    } catch (const Error& error) {
      // A mistake of the job's is met every time, unlike a column that vanishes between two queries.
      if (error.code() != Code::kJob) throw;
      return scout_.Describe(id, obstacles);
    }
  }

  void FindTablesToCopy(const std::vector<TableId>& listed) {
    Obstacles fatal;
    for (const auto& id : listed) {
      const size_t index =
          std::ranges::find(capture_.tables, id, [](const Captured& table) { return table.logged.id; }) -
          capture_.tables.begin();
      const Captured* known = index < capture_.tables.size() ? &capture_.tables[index] : nullptr;
      if (known != nullptr && known->status == Status::kFollowing) continue;
      Obstacles passing;
      const bool is_needed = is_first_ || scout_.IsNamed(id) || to_copy_.contains(index) || reasons_.contains(index) ||
                             (known != nullptr && known->status == Status::kCopying);
      std::optional<Captured> now = Describe(id, is_needed ? fatal : passing);
      if (!now) throw Altering(id);
      if (!passing.empty()) {
        LogWarning("'{}' is not followed until this is done:\n  {}", id.ToString(), passing.ToString());
        continue;
      }
      const bool is_under_way = known != nullptr && known->status == Status::kCopying && !is_first_;
      if (is_under_way && IsUnaltered(*known, *now)) continue;
      if (known == nullptr || is_first_ || (is_under_way && !capture_.replays && known->segments.empty())) {
        to_copy_[index] = {};
      } else if (!to_copy_.contains(index)) {
        const char* otherwise = is_under_way ? "was altered during its snapshot" : "is back in the job";
        to_copy_[index] = {Rows::kReread, reasons_.contains(index) ? reasons_[index] : otherwise};
      }
      Adopt(index, std::move(*now));
    }
    fatal.ThrowIfAny();
  }

  void Adopt(size_t index, Captured table) {
    const Cause& cause = to_copy_.at(index);
    const std::string name = table.logged.id.ToString();
    if (cause.rows != Rows::kStay) LogWarning("{} {}, so all of it is copied", name, cause.reason);
    if (index == capture_.tables.size()) {
      LogInfo("{} is new, and is copied", name);
      dialect_.WarnOfGaps(*connection_, table);
      catalog_.tables.push_back(OutputOf(settings_, table.ColumnsToRead()));
      capture_.tables.push_back(std::move(table));
      changes_[index] = {.table = index};
      return;
    }
    Captured& known = capture_.tables[index];
    if (!is_first_ || !IsUnaltered(known, table)) {
      TableChange change =
          AdoptColumns(settings_, known, is_first_ || cause.rows == Rows::kRequested, table, catalog_.tables[index]);
      if (changes_.contains(index)) change.renamed = changes_[index].renamed;
      std::erase_if(change.renamed, [&](const auto& names) { return !catalog_.tables[index].Find(names.first); });
      change.table = index;
      change.rows = cause.rows;
      change.reason = Formatted("'{}' {}", name, cause.reason);
      changes_[index] = std::move(change);
    }
    known = std::move(table);
  }

  /// The tables must be at the mark as they were described before it, so they are described again after it.
  void MarkTables() {
    // When all is copied on request, the old position is given up; that is the way past one that is lost.
    const bool is_all = std::ranges::all_of(std::views::iota(size_t{0}, capture_.tables.size()), [&](size_t index) {
      return is_first_ ||
             (is_requested_ && (to_copy_.contains(index) || capture_.tables[index].status == Status::kIdle));
    });
    if (!is_all) dialect_.CheckHas(context_, server_, capture_.position);
    const Json mark = dialect_.Mark(context_, server_, capture_);
    const bool copies = !is_first_ || settings_.takes_snapshot();
    for (const size_t index : std::views::keys(to_copy_)) {
      Captured& table = capture_.tables[index];
      Obstacles ignored;
      const std::optional<Captured> again = Describe(table.logged.id, ignored);
      if (!again || !IsUnaltered(table, *again)) throw Altering(table.logged.id);
      if (copies && capture_.replays) table.segments = {{mark}};
      if (copies) continue;
      table.status = Status::kFollowing;
      table.native["described_at"] = mark;
    }
    if (is_all) capture_.position = copies ? mark : dialect_.Start(context_, server_, capture_, mark);
    // From the clock, so that versions keep rising even over a run that is started anew or loses its last epoch.
    capture_.version = std::max(capture_.version + 1, MicrosSince1970());
  }

  const Dialect& dialect_;
  const Settings& settings_;
  const RunContext& context_;
  sql::Server server_;
  std::unique_ptr<sql::Connection> connection_;
  SourceCatalog catalog_;
  Capture capture_;
  TableScout scout_;
  bool is_first_;
  bool is_requested_ = false;
  std::map<size_t, TableChange> changes_;
  std::map<size_t, std::string> reasons_;  ///< Why the log has given up on a table.
  std::map<size_t, Cause> to_copy_;
};

}  // namespace

Revision Revise(const Dialect& dialect, const RunContext& context, const SourceCatalog& catalog,
                const SourcePosition& position, const Strings& resnapshot) {
  return Reviser(dialect, context, catalog).Run(position, resnapshot);
}

}  // namespace culvert::cdc
