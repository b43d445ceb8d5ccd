#pragma once

#include "api/options.h"
#include "data/schema.h"

namespace culvert {

inline constexpr Option kSchemaOption{
    .key = "schema",
    .type = OptionType::kMap,
    .help = "SeaTunnel's schema block: `fields` or `columns`, `table`, `primaryKey`."};
inline constexpr Option kOutputNameOption{
    .key = "plugin_output", .help = "The name by which later steps refer to this one.", .aliases = "result_table_name"};

/// A type in SeaTunnel's spelling, such as `"map<string, int>"` or a block of fields.
TypePtr ParseDeclaredType(const ConfigNode& type);

/// A `schema` block. The table is called `default_name` unless the block names it.
TableSchema ParseDeclaredSchema(const ConfigNode& schema, const std::string& default_name);

/// Only the table's name from such a block.
TableId ParseDeclaredName(const ConfigNode& schema, const std::string& default_name);

/// `t`, `db.t` or `db.schema.t`; with `schema_first`, two parts mean `schema.t`.
TableId ParseTablePath(std::string_view path, bool schema_first = false);

/// A value written in a job file as an array of one row, by the rules for JSON.
ArrayPtr ParseDeclaredValue(const Column& column, const ConfigNode& value);

}  // namespace culvert
