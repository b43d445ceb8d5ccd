#include "connectors/cdc/capture.h"

#include <algorithm>

namespace culvert::cdc {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Segment, mark, last_key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Captured, status, logged, native, sources, segments, copied_up_to, has_index, rows,
                                   bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Alteration, table, kind, reason, native, logged, origins, fills, are_fills_known)

void to_json(Json& json, const Capture& capture) {
  json = {{"tables", capture.tables},
          {"position", capture.position},
          {"version", capture.version},
          {"native", capture.native},
          {"is_new", capture.is_new},
          {"replays", capture.replays},
          {"key_is_enough", capture.key_is_enough},
          {"native_values", capture.native_values},
          {"excluded_columns", capture.excluded_columns}};
}

void from_json(const Json& json, Capture& capture) {
  capture = {.tables = json.at("tables"),
             .position = json.at("position"),
             .version = json.at("version"),
             .native = json.at("native"),
             .is_new = json.at("is_new"),
             .replays = json.at("replays"),
             .key_is_enough = json.at("key_is_enough"),
             .native_values = json.at("native_values"),
             .excluded_columns = json.at("excluded_columns")};
}

void to_json(Json& json, const LogSpec& spec) {
  json = {{"position", spec.position},
          {"version", spec.version},
          {"alterations", spec.alterations},
          {"is_lost", spec.is_lost}};
}

void from_json(const Json& json, LogSpec& spec) {
  spec = {json.at("position"), json.at("version"), json.at("alterations"), json.at("is_lost")};
}

TableSchema Captured::ColumnsToRead() const {
  Strings names = sources;
  std::erase(names, "");
  TableSchema read = logged;
  read.Project(logged.IndexesOf(names));
  return read;
}

std::vector<size_t> Capture::CopyOrder() const {
  std::vector<size_t> order;
  for (size_t i = 0; i < tables.size(); ++i) {
    if (tables[i].status != Captured::Status::kCopying) continue;
    order.insert(tables[i].copied_up_to.empty() ? order.end() : order.begin(), i);
  }
  return order;
}

bool IsUnaltered(const Captured& a, const Captured& b) {
  return a.logged.ColumnNames() == b.logged.ColumnNames() && a.logged.primary_key == b.logged.primary_key &&
         std::ranges::equal(a.logged.columns, b.logged.columns, HasSameType) &&
         a.native.value("identity", Json()) == b.native.value("identity", Json());
}

}  // namespace culvert::cdc
