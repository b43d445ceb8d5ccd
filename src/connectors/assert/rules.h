#pragma once

#include <optional>
#include <vector>

#include "base/config_node.h"
#include "data/batch.h"
#include "data/schema.h"

namespace culvert::asserts {

/// What the Assert sink demands of one table. Each check throws at the first violation, placed at its rule.
class TableRules {
 public:
  /// Throws Code::kJob for a rule that is malformed.
  explicit TableRules(const ConfigNode& rules);

  void CheckSchema(const TableSchema& table) const;
  void CheckRows(const TableSchema& table, const Batch& batch) const;
  void CheckCount(const TableSchema& table, int64_t rows) const;

 private:
  struct Bound {
    std::string kind;
    double value = 0;
    Location where;
  };

  struct FieldRule {
    std::string name;
    TypePtr type;
    std::vector<Bound> bounds;
    std::vector<ConfigNode> equals;
    Location where;
  };

  static Bound ParseBound(const ConfigNode& rule, const Strings& kinds);
  static void CheckField(const FieldRule& rule, const Column& column, const ArrayPtr& values);

  std::vector<Bound> row_bounds_;
  std::vector<FieldRule> fields_;
  std::optional<ConfigNode> catalog_;
};

}  // namespace culvert::asserts
