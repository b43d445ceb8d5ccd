#pragma once

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <memory>

#include "base/error.h"

namespace culvert {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;
using Int128 = __int128_t;

/// Turns Arrow's failures into Errors; dereferencing a failed Result would abort the process.
inline void Check(const arrow::Status& status) {
  if (!status.ok()) throw Error(Code::kFailed, status.message());
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).MoveValueUnsafe();
}

/// Downcast of an array or type whose id the caller has checked.
template <typename Derived, typename Base>
const Derived& As(const Base& base) {
  return static_cast<const Derived&>(base);
}

/// The same buffers under another type of the same layout.
inline ArrayPtr Retype(const arrow::Array& array, TypePtr type) {
  auto data = array.data()->Copy();
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

/// Calls `visit` with a zero of the C type of an integer type.
template <typename Visit>
auto VisitInteger(const arrow::DataType& type, const Visit& visit) {
  switch (type.id()) {
    case arrow::Type::INT8:
      return visit(int8_t{});
    case arrow::Type::INT16:
      return visit(int16_t{});
    case arrow::Type::INT32:
      return visit(int32_t{});
    case arrow::Type::UINT8:
      return visit(uint8_t{});
    case arrow::Type::UINT16:
      return visit(uint16_t{});
    case arrow::Type::UINT32:
      return visit(uint32_t{});
    case arrow::Type::UINT64:
      return visit(uint64_t{});
    default:
      return visit(int64_t{});
  }
}

}  // namespace culvert
