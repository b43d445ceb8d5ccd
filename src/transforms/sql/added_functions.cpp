#include "transforms/sql/added_functions.h"

#include <arrow/array/builder_binary.h>
#include <arrow/util/bitmap_builders.h>
#include <arrow/util/bitmap_ops.h>

#include <cstring>
#include <mutex>
#include <set>

#include "api/sql_function.h"
#include "base/log.h"
#include "transforms/sql/database.h"
#include "transforms/sql/scalar_function.h"

namespace culvert::duck {
namespace {

using arrow::Type;

std::mutex use_mutex;
std::set<const SqlFunction*> in_use;
std::set<const SqlFunction*> warned_of;

Owned TypeOf(const arrow::DataType& type) {
  using enum TypeId;
  const std::map<Type::type, TypeId> types{
      {Type::BOOL, kBoolean}, {Type::INT64, kBigint}, {Type::DOUBLE, kDouble},      {Type::STRING, kVarchar},
      {Type::BINARY, kBlob},  {Type::DATE32, kDate},  {Type::TIMESTAMP, kTimestamp}};
  return OwnedType(Api().create_type(types.at(type.id())));
}

/// Copies, since a plugin may keep the array.
ArrayPtr ToArray(Handle vector, const TypePtr& type, int64_t rows) {
  const auto* values = static_cast<const uint8_t*>(Api().vector_data(vector));
  const auto* validity = reinterpret_cast<const uint8_t*>(Api().vector_validity(vector));
  if (arrow::is_base_binary_like(type->id())) {
    arrow::BinaryBuilder builder;
    for (int64_t row = 0; row < rows; ++row) {
      const bool is_null = validity != nullptr && !arrow::bit_util::GetBit(validity, row);
      Check(is_null ? builder.AppendNull() : builder.Append(reinterpret_cast<const Text*>(values)[row].view()));
    }
    return Retype(*Unwrap(builder.Finish()), type);
  }
  arrow::BufferVector buffers(2);
  if (validity != nullptr)
    buffers[0] = Unwrap(arrow::internal::CopyBitmap(arrow::default_memory_pool(), validity, 0, rows));
  buffers[1] = type->id() == Type::BOOL
                   ? Unwrap(arrow::internal::BytesToBits({values, values + rows}))
                   : arrow::Buffer::FromVector(std::vector(values, values + rows * type->byte_width()));
  return arrow::MakeArray(arrow::ArrayData::Make(type, rows, std::move(buffers)));
}

void Fill(Handle vector, const arrow::Array& array) {
  const Functions& api = Api();
  auto* values = static_cast<uint8_t*>(api.vector_data(vector));
  const bool is_text = arrow::is_base_binary_like(array.type_id());
  const int width = array.type()->byte_width();
  if (array.null_count() > 0) api.make_validity_writable(vector);
  for (int64_t row = 0; row < array.length(); ++row) {
    if (array.IsNull(row)) {
      arrow::bit_util::ClearBit(reinterpret_cast<uint8_t*>(api.vector_validity(vector)), row);
    } else if (is_text) {
      const std::string_view text = As<arrow::BinaryArray>(array).GetView(row);
      api.assign_text(vector, row, text.empty() ? "" : text.data(), text.size());
    } else if (array.type_id() == Type::BOOL) {
      values[row] = As<arrow::BooleanArray>(array).Value(row) ? 1 : 0;
    } else {
      std::memcpy(values + row * width, array.data()->buffers[1]->data() + (array.offset() + row) * width, width);
    }
  }
}

void RunChunk(const SqlFunction& function, Handle chunk, Handle result) {
  const auto rows = static_cast<int64_t>(Api().chunk_size(chunk));
  arrow::FieldVector fields;
  arrow::ArrayVector arguments;
  for (const TypePtr& type : function.parameters) {
    arguments.push_back(ToArray(Api().chunk_vector(chunk, fields.size()), type, rows));
    fields.push_back(arrow::field("", type));
  }
  Fill(result, *function.apply(*arrow::RecordBatch::Make(arrow::schema(fields), rows, arguments)));
}

void Register(Handle connection, const SqlFunction& function) {
  std::vector<Owned> parameters;
  parameters.reserve(function.parameters.size());
  for (const TypePtr& type : function.parameters) parameters.push_back(TypeOf(*type));
  if (!RegisterScalar<RunChunk>(connection, function, function.name, parameters, TypeOf(*function.result),
                                /*is_volatile=*/false))
    throw Error(Code::kFailed, Formatted("DuckDB refuses the plugin's function {}", function.name));
}

}  // namespace

bool UseAddedFunction(const std::string& name) {
  const SqlFunction* function = FindSqlFunction(name);
  if (function == nullptr) return false;
  const Connection connection(Database::Shared());
  const std::scoped_lock lock(use_mutex);
  if (!in_use.contains(function)) Register(connection.get(), *function);
  in_use.insert(function);
  return true;
}

void WarnIfAdded(const std::string& name) {
  const SqlFunction* function = FindSqlFunction(name);
  const std::scoped_lock lock(use_mutex);
  if (function != nullptr && warned_of.insert(function).second)
    LogWarning("SQL has a function {} of its own, so the plugin's is not used; give that another name", name);
}

void RegisterAddedFunctions(Handle connection) {
  const std::scoped_lock lock(use_mutex);
  for (const SqlFunction* function : in_use) Register(connection, *function);
}

}  // namespace culvert::duck
