#pragma once

#include "api/one_split.h"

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
    return std::make_unique<OneSplit>(position, Split::Kind::kOngoing);
  }

 private:
  TableSchema table_;
};

}  // namespace culvert
