#include "verify/pile.h"

#include "engine/spool.h"

namespace culvert::verify {

Pile::~Pile() {
  std::error_code ignored;
  if (file_ != nullptr) std::filesystem::remove(file_->path(), ignored);
}

void Pile::Add(size_t label, const Batch& batch) {
  if (batch.size() == 0) return;
  const std::scoped_lock lock(mutex_);
  if (file_ == nullptr) file_ = std::make_unique<DurableFile>(folder_ / RandomId());
  const int64_t offset = file_->size();
  parts_[label].push_back({offset, batch.table, WriteBatches({batch}, *file_)});
}

void Pile::ForEach(size_t label, const std::function<void(const Batch&)>& visit) {
  if (file_ != nullptr && !std::exchange(is_closed_, true)) file_->Close();
  for (const Part& part : parts_[label]) {
    for (const Batch& batch : ReadBatches(file_->path(), part.offset, part.table, part.rows)) visit(batch);
  }
}

int64_t Pile::Rows(size_t label) const {
  int64_t rows = 0;
  if (const auto parts = parts_.find(label); parts != parts_.end()) {
    for (const Part& part : parts->second) rows += part.rows;
  }
  return rows;
}

}  // namespace culvert::verify
