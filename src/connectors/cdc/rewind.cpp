#include "connectors/cdc/rewind.h"

#include "data/pick_rows.h"
#include "data/row_keys.h"

namespace culvert::cdc {

Rewind::Rewind(const Dialect& dialect, const RunContext& context, const sql::Server& server, Capture capture,
               const Json& mark) {
  constexpr int64_t kMostBytes = 32 << 20;
  for (auto& table : capture.tables) {
    table.status = table.status == Captured::Status::kCopying ? Captured::Status::kFollowing : Captured::Status::kIdle;
    table.segments.clear();
  }
  capture.position = mark;
  const auto log = dialect.OpenLog(context, server, capture, /*to_end=*/true);
  for (int64_t bytes = 0; !log->is_halted();) {
    const auto logged = log->Next(Clock::now() + std::chrono::seconds(1));
    if (!logged) continue;
    const Batch& batch = logged->rows.batch;
    bytes += batch.Bytes();
    if (bytes > kMostBytes)
      throw Error(Code::kTransient, "a large transaction was committed just as the snapshot began");
    const TableSchema read = capture.tables[batch.table].ColumnsToRead();
    const TextColumn keys = EncodeKeys(batch, read.IndexesOf(read.primary_key));
    Changed& changed = changed_[batch.table];
    std::vector<int64_t> existed;
    for (int64_t row = 0; row < batch.size(); ++row) {
      if (changed.keys.emplace(keys.cells[row]).second && batch.removes(row)) existed.push_back(row);
    }
    if (!existed.empty()) changed.old_rows.emplace_back(PickRows(logged->rows, existed)).batch.kinds.clear();
  }
  if (!log->alterations().empty()) throw Error(Code::kTransient, "a table was altered just as the snapshot began");
}

CheckedBatch Rewind::WithoutChanged(size_t table, const TableSchema& read, const CheckedBatch& rows) const {
  const auto changed = changed_.find(table);
  if (changed == changed_.end()) return rows;
  const TextColumn keys = EncodeKeys(rows.batch, read.IndexesOf(read.primary_key));
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < rows.batch.size(); ++row) {
    if (!changed->second.keys.contains(std::string(keys.cells[row]))) kept.push_back(row);
  }
  return PickRows(rows, kept);
}

std::vector<CheckedBatch> Rewind::OldRows(size_t table) const {
  const auto changed = changed_.find(table);
  return changed == changed_.end() ? std::vector<CheckedBatch>() : changed->second.old_rows;
}

}  // namespace culvert::cdc
