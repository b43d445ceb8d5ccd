#pragma once

#include <map>

#include "api/sink.h"

namespace culvert::store {

/// A writer that gathers rows, by table, until they make a piece.
class GatheringWriter : public Writer {
 public:
  explicit GatheringWriter(const RunContext& context) : piece_bytes_(context.PieceBytes()) {}

  void Write(const Batch& batch) final {
    // Not after the old half of an update, which alone would delete the row for a moment.
    if (waiting_bytes_ >= (is_mid_update_ ? 2 : 1) * piece_bytes_) StoreWaiting(&batch);
    is_mid_update_ = batch.kind(batch.size() - 1) == RowKind::kUpdateBefore;
    waiting_[batch.table].push_back(batch);
    waiting_bytes_ += batch.Bytes();
  }

  void Flush() final { StoreWaiting(nullptr); }

  std::vector<Json> Prepare() final {
    Flush();
    return {};
  }

 private:
  /// The batches are of one table. `next`, unless it is null, is sure to be stored later, at the latest by Prepare.
  virtual void Store(std::span<const Batch> batches, const Batch* next) = 0;

  void StoreWaiting(const Batch* next) {
    for (const auto& [table, batches] : std::exchange(waiting_, {})) Store(batches, next);
    waiting_bytes_ = 0;
  }

  int64_t piece_bytes_;
  std::map<size_t, std::vector<Batch>> waiting_;
  int64_t waiting_bytes_ = 0;
  bool is_mid_update_ = false;
};

}  // namespace culvert::store
