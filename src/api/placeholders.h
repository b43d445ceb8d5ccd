#pragma once

#include <string>
#include <string_view>

#include "data/schema.h"

namespace culvert {

/// Whether sinks fill `${name}` for each table, so that it is no variable.
bool IsPlaceholder(std::string_view name);

/// Fills `${table_name}` and the other placeholders. Each value passes through `escape`, if given.
std::string FillPlaceholders(std::string_view text, const TableSchema& table,
                             const std::function<std::string(const std::string&)>& escape = {});

/// The same for a list of columns, where an item such as `${primary_key}` becomes several.
Strings FillColumnPlaceholders(const Strings& items, const TableSchema& table);

}  // namespace culvert
