#pragma once

#include "api/sink.h"

namespace culvert::store {

/// A writer that hands each batch to a loader at once, as a piece with an empty mark.
class DirectWriter final : public Writer {
 public:
  DirectWriter(std::unique_ptr<PieceLoader> loader, RejectSink& rejects)
      : loader_(std::move(loader)), rejects_(rejects) {}

  void Write(const Batch& batch) override { loader_->Apply({}, {&batch, 1}, rejects_); }
  std::vector<Json> Prepare() override { return {}; }

 private:
  std::unique_ptr<PieceLoader> loader_;
  RejectSink& rejects_;
};

}  // namespace culvert::store
