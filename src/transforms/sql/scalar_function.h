#pragma once

#include <vector>

#include "base/error.h"
#include "transforms/sql/duckdb_api.h"

namespace culvert::duck {

/// Defines an SQL function, whose body is also shown NULL arguments. `Run(definition, chunk, result)` fills the result
/// for a chunk of rows, and what it throws fails the query. `definition` outlives the database. Returns false if DuckDB
/// refuses the function.
template <auto Run, typename Definition>
bool RegisterScalar(Handle connection, const Definition& definition, const std::string& name,
                    const std::vector<Owned>& parameters, const Owned& result, bool is_volatile) {
  const Functions& api = Api();
  const Owned scalar(api.destroy_scalar, api.create_scalar());
  api.set_scalar_name(scalar.get(), name.c_str());
  for (const Owned& parameter : parameters) api.add_scalar_parameter(scalar.get(), parameter.get());
  api.set_scalar_result(scalar.get(), result.get());
  api.show_scalar_nulls(scalar.get());
  if (is_volatile) api.set_scalar_volatile(scalar.get());
  api.set_scalar_extra(scalar.get(), &definition, nullptr);
  api.set_scalar_body(scalar.get(), [](Handle info, Handle chunk, Handle values) {
    try {
      Run(*static_cast<const Definition*>(Api().scalar_extra(info)), chunk, values);
    } catch (...) {
      Api().set_scalar_error(info, CurrentError().what());
    }
  });
  return api.register_scalar(connection, scalar.get()) == 0;
}

}  // namespace culvert::duck
