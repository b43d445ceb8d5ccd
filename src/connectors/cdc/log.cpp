#include "connectors/cdc/log.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/wall_clock.h"

namespace culvert::cdc {
namespace {

/// Small enough for the bytes and their cells to stay in the processor's cache.
constexpr size_t kBatchBytes = 256 << 10;
constexpr int kStepsPerLookAtClock = 32;

}  // namespace

Log::Log(const Capture& capture, int64_t most_rows)
    : capture_(capture),
      most_rows_(most_rows > 0 ? most_rows : std::numeric_limits<int64_t>::max()),
      rows_(capture.tables.size()) {}

std::optional<LoggedRows> Log::Next(Clock::time_point deadline) {
  if (ready_.empty() && !MustHalt()) {
    // After stopping inside a transaction it stops at that one's end, so that a barrier need not wait for long.
    const bool owes_rest = !CanRest();
    for (int steps = 1; Step(deadline) && !MustHalt(); ++steps) {
      const bool is_full = waiting_bytes_ >= kBatchBytes || waiting_rows_ >= most_rows_;
      if (is_full || (owes_rest && CanRest()) || (steps % kStepsPerLookAtClock == 0 && Clock::now() >= deadline)) break;
    }
    for (const size_t table : std::exchange(waiting_, {})) Flush(table);
    waiting_bytes_ = waiting_rows_ = 0;
  }
  if (ready_.empty()) return std::nullopt;
  LoggedRows next = std::move(ready_.front());
  ready_.pop_front();
  return next;
}

Milliseconds Log::lag() const {
  return Milliseconds(last_commit_micros_ == 0 ? 0
                                               : std::max<int64_t>(MicrosSince1970() - last_commit_micros_, 0) / 1000);
}

bool Log::Wants(size_t table) const {
  const Captured& captured = capture_.tables[table];
  return captured.status == Captured::Status::kFollowing && (captured.segments.empty() || MarksPassed(table) > 0);
}

void Log::BeginTransaction(int64_t commit_micros) {
  ++transaction_;
  last_commit_micros_ = commit_micros_ = commit_micros;
}

Log::Rows& Log::RowsOf(size_t table, size_t bytes) {
  if (rows_[table] == nullptr) {
    const Captured& captured = capture_.tables[table];
    Rows made{.read = captured.ColumnsToRead(), .places = std::vector(captured.logged.columns.size(), -1)};
    for (const size_t logged : captured.logged.IndexesOf(made.read.ColumnNames())) {
      made.places[logged] = static_cast<int>(made.cells.size());
      made.cells.emplace_back();
    }
    rows_[table] = std::make_unique<Rows>(std::move(made));
  }
  Rows& rows = *rows_[table];
  if (rows.transaction != transaction_) {
    const size_t passed = MarksPassed(table);
    if (passed != rows.marks_passed) Flush(table);
    rows.marks_passed = passed;
    rows.transaction = transaction_;
    rows.stamps.push_back({std::ssize(rows.kinds), commit_micros_, Describe()});
  }
  if (rows.kinds.empty()) waiting_.push_back(table);
  waiting_bytes_ += bytes;
  return rows;
}

void Log::Flush(size_t table) {
  if (rows_[table] == nullptr) return;
  Rows& rows = *rows_[table];
  rows.transaction = -1;
  LoggedRows logged{.stamps = std::exchange(rows.stamps, {})};
  if (rows.kinds.empty()) return;
  arrow::ArrayVector arrays;
  for (size_t i = 0; i < rows.cells.size(); ++i) {
    arrays.push_back(Decode(table, rows, i, {logged.rows.errors, static_cast<int>(i)}));
    rows.cells[i].clear();
  }
  Batch& batch = logged.rows.batch;
  batch = {table, arrow::RecordBatch::Make(rows.read.ToArrow(), std::ssize(rows.kinds), std::move(arrays)),
           std::exchange(rows.kinds, {})};
  if (std::ranges::count(batch.kinds, RowKind::kInsert) == batch.size()) batch.kinds.clear();
  std::erase_if(logged.rows.errors, [&](const RowError& error) {
    return capture_.key_is_enough && batch.removes(error.row) &&
           !std::ranges::contains(rows.read.primary_key, rows.read.columns[error.column].name);
  });
  if (rows.marks_passed > 0) logged.last_key = capture_.tables[table].segments[rows.marks_passed - 1].last_key;
  rows.store.clear();
  ready_.push_back(std::move(logged));
}

void Log::Alter(Alteration alteration) {
  if (!Wants(alteration.table)) return;
  const auto& segments = capture_.tables[alteration.table].segments;
  if (alteration.kind != Alteration::Kind::kGone && MarksPassed(alteration.table) < segments.size())
    alteration = {alteration.table, Alteration::Kind::kUnknown, "was altered between two parts of its snapshot"};
  alterations_.push_back(std::move(alteration));
}

Error Log::Stuck(size_t table, const std::string& what, const std::string& remedy) const {
  const std::string name = capture_.tables[table].logged.id.ToString();
  return {Code::kFailed, Formatted("cannot follow '{}' at {}: {}", name, Describe(), what),
          Formatted("{}{}copy the table again with --resnapshot {}", remedy, remedy.empty() ? "" : ", then ", name)};
}

}  // namespace culvert::cdc
