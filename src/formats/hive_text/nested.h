#pragma once

#include <string>
#include <string_view>

#include "formats/hive_text/hive_text.h"

namespace culvert::hive_text {

/// What divides the items of a value at `level`, which is 0 for a column. A map's keys end at the next level's.
constexpr char Divider(int level) { return static_cast<char>(2 + level); }
/// Deeper ones would be tabs and line feeds.
inline constexpr int kMaxLevel = 6;

bool IsNullText(std::string_view text, const arrow::DataType& type, const Dialect& dialect);

/// A nested value as JSON in which every scalar is a string, for ParseColumn.
void AppendAsJson(std::string_view text, const arrow::DataType& type, int level, const Dialect& dialect,
                  std::string& out);

/// The same for a row whose fields `delimiter` divides, and whose own nested values are JSON already.
std::string FieldsToJson(std::string_view text, const arrow::DataType& type, std::string_view delimiter);

}  // namespace culvert::hive_text
