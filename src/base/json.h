#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace culvert {

/// State, splits, committables and reports. Rows never travel in this form.
using Json = nlohmann::json;

/// JSON text for people to read: bytes that are not UTF-8 are replaced instead of refused.
inline std::string DumpLossy(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace culvert
