#pragma once

#include "api/source.h"

namespace culvert {

/// A source of one table that its options declare, and that one reader reads as a single ongoing split.
class SingleStreamSource : public Source {
 public:
  explicit SingleStreamSource(TableSchema table) : table_(std::move(table)) {}

  std::optional<std::vector<TableSchema>> DeclaredTables() const final { return std::vector{table_}; }

  SourceCatalog Discover(const RunContext& /*context*/, const Wishes& wishes) const final {
    if (!wishes.excluded_columns.empty())
      throw Error(Code::kJob, "this source cannot leave out columns", "use the transform Filter");
    return {.tables = {table_}};
  }

  void CheckUnchanged(const RunContext& /*context*/, const SourceCatalog& /*catalog*/) const final {}

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& /*context*/, const SourceCatalog& /*catalog*/,
                                             const Json& position) const final {
    return std::make_unique<OneSplit>(position == true);
  }

 private:
  class OneSplit final : public Enumerator {
   public:
    explicit OneSplit(bool is_given) : is_given_(is_given) {}

    std::variant<Split, Idle, End> Next() override {
      if (std::exchange(is_given_, true)) return End{};
      return Split{.kind = Split::Kind::kOngoing};
    }

    std::optional<Json> Snapshot() const override { return Json(is_given_); }

   private:
    bool is_given_;
  };

  TableSchema table_;
};

}  // namespace culvert
