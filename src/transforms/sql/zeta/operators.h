#pragma once

#include "transforms/sql/zeta/value.h"

namespace culvert::zeta {

/// `+`, `-`, `*`, `/` or `%`.
Value Calculate(char sign, const Value& left, const Value& right);
Value Negate(const Value& value);

/// Whether the values are of one kind, or one is a literal that can be read as the other's.
bool AreComparable(const Value& left, const Value& right);
/// `=`, `<>`, `<`, `<=`, `>`, `>=`, or `IS NOT DISTINCT FROM`. The result is never NULL.
Value Compare(std::string_view sign, const Value& left, const Value& right);
Value IsIn(const Value& left, const Values& list, bool negated);

/// `AND` or `OR` of all.
Value Connect(std::string_view word, const Values& conditions);
Value Not(const Value& condition);

/// `results` has one more than `conditions`, for ELSE.
Value Choose(const Values& conditions, const Values& results);

/// A field of a row, or a map's value by its key.
Value Member(const Value& parent, const std::string& name);

}  // namespace culvert::zeta
