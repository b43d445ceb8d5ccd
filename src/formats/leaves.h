// For output formats that lack some types or values, wherever in a nested column those lie.
#pragma once

#include <functional>

#include "data/cells.h"

namespace culvert {

/// The type with `replace` applied to each type in it that is not nested.
TypePtr ReplaceLeaves(const TypePtr& type, const std::function<TypePtr(const TypePtr& leaf, bool is_key)>& replace);

/// Adds an error for each row that holds a value of type `id` for which `is_unfit(leaf, index)`.
void CheckLeaves(const arrow::Array& array, arrow::Type::type id,
                 const std::function<bool(const arrow::Array& leaf, int64_t index)>& is_unfit,
                 const std::string& reason, const ColumnErrors& errors);

}  // namespace culvert
