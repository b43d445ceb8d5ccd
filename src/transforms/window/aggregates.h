#pragma once

#include <string>
#include <vector>

#include "base/config_node.h"
#include "data/cells.h"
#include "data/schema.h"

namespace culvert::transforms {

/// One aggregate of one group so far.
struct Accumulator {
  int64_t count = 0;
  Int128 exact = 0;  ///< For integers, decimals and times.
  double inexact = 0;
  std::string text;
};

void to_json(Json& json, const Accumulator& accumulator);
void from_json(const Json& json, Accumulator& accumulator);

/// count, sum, avg, min or max of a column. NULLs are left out.
class Aggregate {
 public:
  enum class Function { kCount, kSum, kAvg, kMin, kMax };

  /// Without a column, it counts rows. Throws if the function does not take the column's type.
  Aggregate(std::string name, Function function, const TableSchema& input, std::optional<size_t> column);

  const Column& output() const { return output_; }

  /// Takes its column of a batch, for Add. Text that should be a number and is not is an error of its row.
  void Load(const Batch& batch, RowErrors& errors);
  void Add(int64_t row, Accumulator& accumulator) const;
  ArrayPtr Finish(const std::vector<const Accumulator*>& groups) const;

 private:
  enum class Holding { kNothing, kExact, kInexact, kText };

  Int128 ExactAt(int64_t row) const;
  ArrayPtr FinishExact(const std::vector<const Accumulator*>& groups) const;

  Function function_;
  std::optional<size_t> column_;
  Column values_type_;  ///< What the column is cast to.
  Holding holding_ = Holding::kNothing;
  Column output_;
  ArrayPtr values_;
};

}  // namespace culvert::transforms
