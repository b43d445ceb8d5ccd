// What the transforms that pick, rename and compute whole columns share.
#pragma once

#include <functional>

#include "api/options.h"
#include "api/transform.h"

namespace culvert::transforms {

/// Where the output's columns come from. It starts as the input, and its keys follow the columns.
class Layout {
 public:
  explicit Layout(const TableSchema& input);

  /// For an output of which every column is computed.
  static Layout AllComputed(const TableSchema& input, TableSchema output);

  TableSchema& table() { return table_; }

  /// Appends the next computed column, or puts it in place of the column of that name.
  void PutComputed(Column column);
  /// The same for a copy of an input column.
  void PutCopy(const TableSchema& input, size_t index, const std::string& name);
  /// Keeps the columns at those places, in that order.
  void Select(const std::vector<size_t>& indexes);

  arrow::ArrayVector Arrange(const arrow::RecordBatch& input, const arrow::ArrayVector& computed) const;

 private:
  void Put(Column column, size_t origin);

  TableSchema table_;
  size_t inputs_;
  size_t computed_ = 0;
  std::vector<size_t> origins_;  ///< For each output column, an input column or, after those, a computed one.
};

/// Gives a batch's computed columns, in the order in which they were put, and notes its bad and dropped rows.
using Compute = std::move_only_function<arrow::ArrayVector(const TransformCall& call, Transformed& result)>;

std::unique_ptr<Transformer> Reshape(Layout layout, Compute compute = {});

/// A row-wise transform whose Bind is `bind`.
std::unique_ptr<Transform> MakeTransform(std::function<std::unique_ptr<Transformer>(const TableSchema& input)> bind,
                                         TransformTraits traits = {});

/// The column that a value of the job names; a mistake is placed at that value.
size_t ColumnNamed(const TableSchema& table, const ConfigNode& name);

/// The value of an option that is required, or that the caller knows to be set.
const ConfigNode& NodeOf(const Options& options, const Option& option);
/// The items of a list option, each with its place.
std::vector<ConfigNode> ItemsOf(const Options& options, const Option& option);

/// Throws unless just one of the two is set.
void RequireOneOf(const Options& options, const Option& first, const Option& second);

/// A column for new text made from `source`'s values.
Column TextLike(const Column& source);

}  // namespace culvert::transforms
