#pragma once

#include "transforms/sql/zeta/value.h"

namespace culvert::zeta {

/// A call of one of Zeta's functions; nothing if it has none of that name, which is in lower case.
std::optional<Value> CallFunction(const std::string& name, Values arguments);

/// EXTRACT(field FROM value).
Value Extract(const std::string& field, const Value& value);

}  // namespace culvert::zeta
