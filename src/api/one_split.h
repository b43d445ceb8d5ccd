#pragma once

#include "api/source.h"

namespace culvert {

/// The enumerator of a source that one reader reads in one go.
class OneSplit final : public Enumerator {
 public:
  /// `position` is a Snapshot, or null at the start.
  OneSplit(const Json& position, Split::Kind kind) : is_given_(position == true), kind_(kind) {}

  std::variant<Split, Idle, End> Next() override {
    if (std::exchange(is_given_, true)) return End{};
    return Split{.kind = kind_};
  }
  std::optional<Json> Snapshot() const override { return Json(is_given_); }

 private:
  bool is_given_;
  Split::Kind kind_;
};

}  // namespace culvert
