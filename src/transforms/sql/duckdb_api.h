// The part of DuckDB's C interface that culvert calls. The library is loaded on first use, as it costs memory.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

struct ArrowArray;
struct ArrowSchema;

namespace culvert::duck {

using Handle = void*;
using Index = uint64_t;
using Callback = void (*)(Handle);

inline constexpr int64_t kChunkRows = 2048;

enum class TypeId : int {
  kBoolean = 1,
  kTinyint,
  kSmallint,
  kInteger,
  kBigint,
  kUtinyint,
  kUsmallint,
  kUinteger,
  kUbigint,
  kFloat,
  kDouble,
  kTimestamp,
  kDate,
  kTime,
  kInterval,
  kHugeint,
  kVarchar,
  kBlob,
  kDecimal,
  kTimestampSeconds,
  kTimestampMillis,
  kTimestampNanos,
  kList = 24,
  kStruct,
  kMap,
  kUuid,
  kInstant = 31,
  kArray = 33,
};

/// A result, whose fields are DuckDB's own.
struct Result {
  std::array<uint64_t, 6> fields{};
};

/// One value of a text vector. Up to twelve bytes follow the size; of more, four do, and then a pointer to all.
struct Text {
  uint32_t size;
  std::array<char, 4> start;
  const char* bytes;

  std::string_view view() const { return {size <= 12 ? reinterpret_cast<const char*>(this) + 4 : bytes, size}; }
};

struct ListEntry {
  uint64_t offset;
  uint64_t size;
};

/// A function of the library, by its name without `duckdb_`.
class Symbol {
 public:
  explicit Symbol(const char* name);

  template <typename Signature>
  operator Signature*() const {  // NOLINT(google-explicit-constructor): each use takes its own type
    return reinterpret_cast<Signature*>(address_);
  }

 private:
  void* address_;
};

/// A function that returns int gives 0 for success, unless it is a kind of error.
struct Functions {
  using Destroy = void (*)(Handle*);

  void (*free)(void*) = Symbol("free");
  int (*create_config)(Handle*) = Symbol("create_config");
  int (*set_config)(Handle, const char*, const char*) = Symbol("set_config");
  Destroy destroy_config = Symbol("destroy_config");
  int (*open)(const char*, Handle*, Handle, char**) = Symbol("open_ext");
  Destroy close = Symbol("close");
  int (*connect)(Handle, Handle*) = Symbol("connect");
  Destroy disconnect = Symbol("disconnect");
  void (*interrupt)(Handle) = Symbol("interrupt");

  int (*prepare)(Handle, const char*, Handle*) = Symbol("prepare");
  const char* (*prepare_error)(Handle) = Symbol("prepare_error");
  Destroy destroy_prepare = Symbol("destroy_prepare");
  Index (*column_count)(Handle) = Symbol("prepared_statement_column_count");
  char* (*column_name)(Handle, Index) = Symbol("prepared_statement_column_name");
  Handle (*column_type)(Handle, Index) = Symbol("prepared_statement_column_logical_type");
  int (*execute)(Handle, Result*) = Symbol("execute_prepared_streaming");
  const char* (*result_error)(Result*) = Symbol("result_error");
  int (*result_error_type)(Result*) = Symbol("result_error_type");
  Handle (*fetch_chunk)(Result) = Symbol("fetch_chunk");
  void (*destroy_result)(Result*) = Symbol("destroy_result");

  Handle (*create_type)(TypeId) = Symbol("create_logical_type");
  Handle (*create_list_type)(Handle) = Symbol("create_list_type");
  Destroy destroy_type = Symbol("destroy_logical_type");
  TypeId (*type_id)(Handle) = Symbol("get_type_id");
  char* (*type_alias)(Handle) = Symbol("logical_type_get_alias");
  uint8_t (*decimal_width)(Handle) = Symbol("decimal_width");
  uint8_t (*decimal_scale)(Handle) = Symbol("decimal_scale");
  Handle (*list_item_type)(Handle) = Symbol("list_type_child_type");
  Handle (*array_item_type)(Handle) = Symbol("array_type_child_type");
  Handle (*map_key_type)(Handle) = Symbol("map_type_key_type");
  Handle (*map_value_type)(Handle) = Symbol("map_type_value_type");
  Index (*field_count)(Handle) = Symbol("struct_type_child_count");
  char* (*field_name)(Handle, Index) = Symbol("struct_type_child_name");
  Handle (*field_type)(Handle, Index) = Symbol("struct_type_child_type");

  Index (*chunk_size)(Handle) = Symbol("data_chunk_get_size");
  void (*set_chunk_size)(Handle, Index) = Symbol("data_chunk_set_size");
  Handle (*chunk_vector)(Handle, Index) = Symbol("data_chunk_get_vector");
  Destroy destroy_chunk = Symbol("destroy_data_chunk");
  void* (*vector_data)(Handle) = Symbol("vector_get_data");
  uint64_t* (*vector_validity)(Handle) = Symbol("vector_get_validity");
  void (*make_validity_writable)(Handle) = Symbol("vector_ensure_validity_writable");
  void (*assign_text)(Handle, Index, const char*, Index) = Symbol("vector_assign_string_element_len");
  void (*reference_vector)(Handle, Handle) = Symbol("vector_reference_vector");
  Handle (*list_items)(Handle) = Symbol("list_vector_get_child");
  Index (*list_size)(Handle) = Symbol("list_vector_get_size");
  int (*set_list_size)(Handle, Index) = Symbol("list_vector_set_size");
  int (*reserve_list)(Handle, Index) = Symbol("list_vector_reserve");

  // These give a handle to an error, or null.
  Handle (*schema_from_arrow)(Handle, ArrowSchema*, Handle*) = Symbol("schema_from_arrow");
  Handle (*chunk_from_arrow)(Handle, ArrowArray*, Handle, Handle*) = Symbol("data_chunk_from_arrow");
  Handle (*chunk_to_arrow)(Handle, Handle, ArrowArray*) = Symbol("data_chunk_to_arrow");
  const char* (*error_message)(Handle) = Symbol("error_data_message");
  Destroy destroy_error = Symbol("destroy_error_data");
  Destroy destroy_converted_schema = Symbol("destroy_arrow_converted_schema");
  void (*arrow_options)(Handle, Handle*) = Symbol("connection_get_arrow_options");
  Destroy destroy_arrow_options = Symbol("destroy_arrow_options");

  Handle (*create_scalar)() = Symbol("create_scalar_function");
  Destroy destroy_scalar = Symbol("destroy_scalar_function");
  void (*set_scalar_name)(Handle, const char*) = Symbol("scalar_function_set_name");
  void (*add_scalar_parameter)(Handle, Handle) = Symbol("scalar_function_add_parameter");
  void (*set_scalar_result)(Handle, Handle) = Symbol("scalar_function_set_return_type");
  void (*show_scalar_nulls)(Handle) = Symbol("scalar_function_set_special_handling");
  void (*set_scalar_volatile)(Handle) = Symbol("scalar_function_set_volatile");
  void (*set_scalar_extra)(Handle, const void*, Callback) = Symbol("scalar_function_set_extra_info");
  void (*set_scalar_body)(Handle, void (*)(Handle, Handle, Handle)) = Symbol("scalar_function_set_function");
  int (*register_scalar)(Handle, Handle) = Symbol("register_scalar_function");
  const void* (*scalar_extra)(Handle) = Symbol("scalar_function_get_extra_info");
  void (*set_scalar_error)(Handle, const char*) = Symbol("scalar_function_set_error");

  Handle (*create_scan)() = Symbol("create_table_function");
  Destroy destroy_scan = Symbol("destroy_table_function");
  void (*set_scan_name)(Handle, const char*) = Symbol("table_function_set_name");
  void (*add_scan_parameter)(Handle, Handle) = Symbol("table_function_add_parameter");
  void (*set_scan_bind)(Handle, Callback) = Symbol("table_function_set_bind");
  void (*set_scan_init)(Handle, Callback) = Symbol("table_function_set_init");
  void (*set_scan_local_init)(Handle, Callback) = Symbol("table_function_set_local_init");
  void (*set_scan_body)(Handle, void (*)(Handle, Handle)) = Symbol("table_function_set_function");
  void (*set_scan_projects)(Handle, bool) = Symbol("table_function_supports_projection_pushdown");
  int (*register_scan)(Handle, Handle) = Symbol("register_table_function");
  Handle (*bind_parameter)(Handle, Index) = Symbol("bind_get_parameter");
  int64_t (*value_as_integer)(Handle) = Symbol("get_int64");
  Destroy destroy_value = Symbol("destroy_value");
  void (*add_result_column)(Handle, const char*, Handle) = Symbol("bind_add_result_column");
  void (*set_bind_data)(Handle, void*, Callback) = Symbol("bind_set_bind_data");
  void (*set_cardinality)(Handle, Index, bool) = Symbol("bind_set_cardinality");
  void (*set_bind_error)(Handle, const char*) = Symbol("bind_set_error");
  void* (*init_bind_data)(Handle) = Symbol("init_get_bind_data");
  Index (*init_column_count)(Handle) = Symbol("init_get_column_count");
  Index (*init_column)(Handle, Index) = Symbol("init_get_column_index");
  void (*set_init_data)(Handle, void*, Callback) = Symbol("init_set_init_data");
  void (*set_max_threads)(Handle, Index) = Symbol("init_set_max_threads");
  void* (*scan_init_data)(Handle) = Symbol("function_get_init_data");
  void* (*scan_local_data)(Handle) = Symbol("function_get_local_init_data");
  void (*set_scan_error)(Handle, const char*) = Symbol("function_set_error");
};

/// Throws if the library cannot be loaded.
const Functions& Api();

/// A handle with the function that ends it.
class Owned {
 public:
  explicit Owned(Functions::Destroy destroy, Handle handle = nullptr) : destroy_(destroy), handle_(handle) {}
  Owned(Owned&& other) noexcept : destroy_(other.destroy_), handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() {
    if (handle_ != nullptr) destroy_(&handle_);
  }

  Handle get() const { return handle_; }
  Handle* out() { return &handle_; }

 private:
  Functions::Destroy destroy_;
  Handle handle_;
};

inline Owned OwnedType(Handle type) { return Owned(Api().destroy_type, type); }

/// Copies text that the library allocated, and frees it. Null gives empty text.
std::string TakeText(char* text);

/// Throws the error behind a handle, unless that is null.
void CheckError(Handle error);

}  // namespace culvert::duck
