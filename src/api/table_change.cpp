#include "api/table_change.h"

#include <limits>

namespace culvert {
namespace {

using arrow::Type;

bool IntegerWidens(const arrow::DataType& from, const Column& to) {
  return VisitInteger(from, [&]<typename From>(From) {
    using Limits = std::numeric_limits<From>;
    if (arrow::is_decimal(to.type->id())) {
      const auto& decimal = As<arrow::DecimalType>(*to.type);
      return decimal.precision() - decimal.scale() > Limits::digits10;
    }
    return arrow::is_integer(to.type->id()) && VisitInteger(*to.type, []<typename To>(To) {
             return std::in_range<To>(Limits::min()) && std::in_range<To>(Limits::max());
           });
  });
}

}  // namespace

bool Widens(const Column& from, const Column& to) {
  const Type::type id = from.type->id();
  if (to.fraction_digits && (!from.fraction_digits || *from.fraction_digits > *to.fraction_digits)) return false;
  if ((arrow::is_integer(id) || arrow::is_decimal(id)) && to.meaning == Meaning::kNumber) return true;
  if (arrow::is_integer(id)) return IntegerWidens(*from.type, to);
  if (arrow::is_decimal(id) && arrow::is_decimal(to.type->id())) {
    const auto& narrow = As<arrow::DecimalType>(*from.type);
    const auto& wide = As<arrow::DecimalType>(*to.type);
    return wide.scale() >= narrow.scale() && wide.precision() - wide.scale() >= narrow.precision() - narrow.scale();
  }
  if (id == Type::FLOAT && to.type->id() == Type::DOUBLE) return true;
  return from.type->Equals(*to.type) && from.meaning == to.meaning &&
         (to.length == 0 || (from.length != 0 && from.length <= to.length));
}

bool HasSameType(const Column& a, const Column& b) {
  return a.type->Equals(*b.type) && a.native_type == b.native_type && a.native_collation == b.native_collation;
}

}  // namespace culvert
