#include "formats/json/loose_json.h"

#include <algorithm>
#include <utility>

#include "base/config_node.h"
#include "base/text.h"

namespace culvert {
namespace {

constexpr int kMaxDepth = 100;

/// Each returns whether it took a whole value off the front of `rest`.
bool RepairValue(std::string_view& rest, bool is_key, int depth, std::string& out);

bool RepairMembers(std::string_view& rest, int depth, std::string& out) {
  const bool is_object = rest[0] == '{';
  const auto take = [&](char sign) {
    rest = Trim(rest);
    if (!rest.starts_with(sign)) return false;
    out += std::exchange(rest, rest.substr(1))[0];
    return true;
  };
  take(rest[0]);
  if (take(is_object ? '}' : ']')) return true;
  do {
    if (is_object && !(RepairValue(rest, /*is_key=*/true, depth, out) && take(':'))) return false;
    if (!RepairValue(rest, /*is_key=*/false, depth, out)) return false;
  } while (take(','));
  return take(is_object ? '}' : ']');
}

bool RepairValue(std::string_view& rest, bool is_key, int depth, std::string& out) {
  rest = Trim(rest);
  if (rest.empty() || depth > kMaxDepth) return false;
  if (!is_key && (rest[0] == '{' || rest[0] == '[')) return RepairMembers(rest, depth + 1, out);
  if (rest[0] == '"' || rest[0] == '\'') {
    const std::string_view start = rest;
    const auto content = TakeQuoted(rest);
    if (!content) return false;
    if (start[0] == '"') {
      out += start.substr(0, start.size() - rest.size());
    } else {
      AppendJsonString(*content, out);
    }
    return true;
  }
  const size_t size = std::min(rest.find_first_of(is_key ? ":" : ",}]"), rest.size());
  const std::string word(Trim(std::exchange(rest, rest.substr(size)).substr(0, size)));
  out += (is_key ? ConfigNode::String(word) : ConfigNode::Unquoted(word)).ToJson();
  return !word.empty();
}

}  // namespace

std::optional<std::string> TakeQuoted(std::string_view& rest) {
  std::string content;
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest[0]) {
      rest.remove_prefix(at + 1);
      return content;
    }
    at += rest[at] == '\\' && at + 1 < rest.size() ? 1 : 0;
    content += rest[at];
  }
  return std::nullopt;
}

std::optional<std::string> RepairJson(std::string_view text) {
  std::string json;
  text = Trim(text);
  const bool is_repaired =
      (text.starts_with('{') || text.starts_with('[')) && RepairMembers(text, 0, json) && text.empty();
  return is_repaired ? std::optional(json) : std::nullopt;
}

}  // namespace culvert
