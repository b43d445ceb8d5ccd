// Iceberg's types.
#pragma once

#include "connectors/lake/field.h"
#include "connectors/lake/value.h"

namespace culvert::iceberg {

using lake::Field;
using lake::Fields;
using lake::Value;
using lake::Values;

Field LeafCalled(const std::string& name);
Field DesignLeaf(const Column& column);

Fields ParseSchema(const Json& schema);
Json SchemaToJson(const Fields& fields, int64_t schema_id, const Json& key_ids);

/// The binary form of single values, which bounds have.
std::string ToBound(const Value& value, const Field& field);
Value FromBound(std::string_view bytes, const Field& field);

/// The numbers between the brackets of `name(1, 2)` or `name[1]`; -1 for what is none.
std::vector<int> ArgumentsOf(std::string_view text);

}  // namespace culvert::iceberg
