#include "connectors/cdc/log_reader.h"

#include <algorithm>

#include "base/log.h"
#include "connectors/cdc/key_ranges.h"
#include "connectors/cdc/output.h"
#include "connectors/cdc/tables.h"
#include "data/pick_rows.h"

namespace culvert::cdc {
namespace {

constexpr std::chrono::seconds kLookInterval{3};

class LogReader final : public Reader {
 public:
  LogReader(const Dialect& dialect, RunContext context, const SourceCatalog& catalog)
      : dialect_(dialect),
        context_(std::move(context)),
        catalog_(catalog),
        capture_(catalog.details),
        version_(capture_.version) {}

  /// The split is always the one that the last revision made, so it says nothing that the capture does not.
  void Open(const Split& /*split*/) override {
    const sql::Server server = dialect_.Reach(context_);
    connection_ = server.Connect(context_);
    try {
      log_ = dialect_.OpenLog(context_, server, capture_, /*to_end=*/false);
      log_->Confirm(capture_.position);
    } catch (const LostPosition& error) {
      if (dialect_.settings().start != "when_needed") throw;
      LogWarning("{}", error.what());
    }
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) override {
    if (Clock::now() >= next_look_) {
      has_new_table_ |= HasNewTable();
      log_->Tend();
      next_look_ = Clock::now() + kLookInterval;
    }
    std::optional<LoggedRows> logged = log_->Next(deadline);
    if (!logged) return Idle{};
    const size_t table = logged->rows.batch.table;
    const int64_t rows = logged->rows.batch.size();
    std::vector<int64_t> wanted;
    if (!logged->last_key.empty()) wanted = RowsUpTo(logged->rows.batch, logged->last_key);
    CheckedBatch output = ToOutput(dialect_.settings(), capture_.tables[table], catalog_.tables[table],
                                   std::move(logged->rows), logged->stamps, std::exchange(version_, version_ + rows));
    return logged->last_key.empty() ? std::move(output) : PickRows(output, wanted);
  }

  std::optional<Json> Position() const override {
    if (log_ == nullptr) return Json(LogSpec{.position = capture_.position, .version = version_, .is_lost = true});
    const std::optional<Json> position = log_->Position();
    if (!position) return std::nullopt;
    return Json(LogSpec{*position, version_, log_->alterations()});
  }

  void Confirm(const Json& position) override {
    if (log_ != nullptr) log_->Confirm(position.at("position"));
  }

  Pause pause() const override {
    if (log_ == nullptr || (has_new_table_ && log_->Position())) return Pause::kToRevise;
    if (!log_->is_halted()) return Pause::kNone;
    return log_->alterations().empty() ? Pause::kAtStop : Pause::kToRevise;
  }

  Milliseconds lag() const override { return log_ != nullptr ? log_->lag() : Milliseconds(); }

 private:
  std::vector<int64_t> RowsUpTo(const Batch& batch, const Strings& last_key) const {
    const TableSchema read = capture_.tables[batch.table].ColumnsToRead();
    Strings quoted;
    for (const auto& name : read.primary_key) quoted.push_back(connection_->Quote(name));
    return RowsWhere(dialect_, *connection_, read, batch, connection_->CompareKey(quoted, last_key, /*after=*/false));
  }

  /// Whether a table that can be followed, and is not, has appeared.
  bool HasNewTable() {
    const TableScout scout(dialect_, *connection_, capture_);
    for (const auto& id : scout.List()) {
      const auto is_it = [&](const Captured& table) {
        return table.status != Captured::Status::kIdle && table.logged.id == id;
      };
      if (std::ranges::any_of(capture_.tables, is_it)) continue;
      Obstacles obstacles;
      try {
        if (!scout.Describe(id, obstacles)) continue;
      } catch (const Error& error) {
        if (error.code() != Code::kJob) throw;
        continue;  // it is being altered or dropped
      }
      if (obstacles.empty()) return true;
      if (std::ranges::contains(refused_, id)) continue;
      refused_.push_back(id);
      LogWarning("'{}' is not followed until this is done:\n  {}", id.ToString(), obstacles.ToString());
    }
    return false;
  }

  const Dialect& dialect_;
  RunContext context_;
  const SourceCatalog& catalog_;
  Capture capture_;
  int64_t version_;
  std::unique_ptr<sql::Connection> connection_;
  std::unique_ptr<cdc::Log> log_;  ///< Null if the position is lost.
  Clock::time_point next_look_ = Clock::now() + kLookInterval;
  bool has_new_table_ = false;
  std::vector<TableId> refused_;
};

}  // namespace

std::unique_ptr<Reader> MakeLogReader(const Dialect& dialect, const RunContext& context, const SourceCatalog& catalog) {
  return std::make_unique<LogReader>(dialect, context, catalog);
}

}  // namespace culvert::cdc
