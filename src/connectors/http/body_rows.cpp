#include "connectors/http/body_rows.h"

#include <ranges>

#include "base/formatted.h"
#include "base/text.h"
#include "data/json_splitter.h"
#include "formats/json/json_path.h"

namespace culvert::http {
namespace {

/// The items of an array, nothing for null, and else the value itself.
std::vector<Cell> ItemsOf(Cell json, CellStore& store) {
  if (json == "null") return {};
  if (!json.starts_with('[')) return {json};
  JsonSplitter splitter;
  if (const Problem problem = splitter.Split(json, store)) throw Error(Code::kData, problem);
  return {std::from_range, splitter.members() | std::views::transform(&JsonSplitter::Member::raw)};
}

std::vector<Cell> ItemsAt(const std::string& path, Cell json, CellStore& store) {
  const Cell found = JsonPath(path).Read(json, store);
  if (IsNull(found)) throw Error(Code::kData, "has nothing at " + path, "check the path, and what the API says here");
  return ItemsOf(found, store);
}

void ZipColumns(const RowPlace& place, Cell json, CellStore& store, std::vector<Cell>& rows) {
  std::optional<Strings> objects;
  for (const auto& [name, path] : place.columns) {
    const std::vector<Cell> values = ItemsAt(path, json, store);
    if (!objects) objects.emplace(values.size());
    if (objects->size() != values.size()) {
      throw Error(Code::kData,
                  Formatted("has {} values at {}, and {} for other columns", values.size(), path, objects->size()),
                  "name the rows with content_field instead");
    }
    std::string key;
    AppendJsonString(name, key);
    for (auto [object, value] : std::views::zip(*objects, values))
      object += Formatted("{}{}:{}", object.empty() ? '{' : ',', key, value);
  }
  for (const auto& object : objects.value_or(Strings())) rows.emplace_back(store.emplace_back(object + "}"));
}

void AddRows(const RowPlace& place, Cell part, CellStore& store, std::vector<Cell>& rows) {
  if (!place.columns.empty()) return ZipColumns(place, part, store, rows);
  if (!place.path.empty()) return rows.append_range(ItemsAt(place.path, part, store));
  if (place.is_text) return rows.push_back(part);
  part = Trim(part);
  if (!part.starts_with('[') && !place.by_line) {  // the decoder checks a line
    if (const Problem problem = JsonSplitter().Split(part, store))
      throw Error(Code::kData, problem, "format = text reads it as it is");
  }
  rows.append_range(ItemsOf(part, store));
}

/// Whether the first of several lines is a whole JSON object.
bool IsJsonLines(std::string_view body) {
  body = Trim(body);
  CellStore store;
  return body.starts_with('{') && body.contains('\n') &&
         JsonSplitter().Split(body.substr(0, body.find('\n')), store) == nullptr;
}

}  // namespace

std::string CheckedPath(const ConfigNode* written) {
  if (written == nullptr) return {};
  std::string path = written->text.starts_with('$') ? written->text : "$." + written->text;
  try {
    const JsonPath checked(path);
  } catch (const Error& error) {
    throw error.At(written->where);
  }
  return path;
}

std::vector<Cell> FindRows(const RowPlace& place, std::string_view body, CellStore& store) {
  if (body.starts_with("\xEF\xBB\xBF")) body.remove_prefix(3);
  std::vector<Cell> rows;
  if (!place.by_line && (place.is_text || !IsJsonLines(body))) {
    if (!Trim(body).empty() || !place.path.empty() || !place.columns.empty()) AddRows(place, body, store, rows);
    return rows;
  }
  RowPlace of_line = place;
  of_line.by_line = true;
  for (const auto piece : std::views::split(body, '\n')) {
    const std::string_view line(piece);
    if (!Trim(line).empty())
      AddRows(of_line, line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)), store, rows);
  }
  return rows;
}

}  // namespace culvert::http
