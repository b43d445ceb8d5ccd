#include "api/placeholders.h"

#include <map>

namespace culvert {
namespace {

std::map<std::string, Strings, std::less<>> ValuesOf(const TableSchema& table) {
  const TableId& id = table.id;
  return {{"database_name", {id.database}},
          {"schema_name", {id.schema}},
          {"table_name", {id.table}},
          {"schema_full_name", {TableId{id.database, id.schema}.ToString()}},
          {"table_full_name", {id.ToString()}},
          {"primary_key", table.primary_key},
          {"unique_key", table.FirstUniqueKey()},
          {"field_names", table.ColumnNames()}};
}

}  // namespace

bool IsPlaceholder(std::string_view name) { return ValuesOf({}).contains(name); }

std::string FillPlaceholders(std::string_view text, const TableSchema& table,
                             const std::function<std::string(const std::string&)>& escape) {
  const auto values = ValuesOf(table);
  return ExpandReferences(text, [&](const std::string& name, const auto& fallback) -> std::optional<std::string> {
    const auto found = values.find(name);
    if (found == values.end()) return std::nullopt;
    if (found->second.empty()) return fallback;
    const std::string value = Join(found->second, ",");
    if (value.empty()) return fallback.value_or("");
    return escape ? escape(value) : value;
  });
}

Strings FillColumnPlaceholders(const Strings& items, const TableSchema& table) {
  const auto values = ValuesOf(table);
  Strings columns;
  for (const auto& item : items) {
    const bool is_reference = item.starts_with("${") && item.ends_with('}');
    const auto found = is_reference ? values.find(item.substr(2, item.size() - 3)) : values.end();
    columns.append_range(found != values.end() ? found->second : Strings{FillPlaceholders(item, table)});
  }
  return columns;
}

}  // namespace culvert
