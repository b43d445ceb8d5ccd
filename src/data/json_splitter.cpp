#include "data/json_splitter.h"

#include <simdjson.h>

#include "base/config_node.h"
#include "base/text.h"

namespace culvert {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr int kMaxDepth = 200;

/// Walks `value` to its end, since simdjson checks only what is visited. Throws simdjson_error.
void Validate(ondemand::value value, int depth) {
  if (depth > kMaxDepth) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
  const std::string_view token = Trim(value.raw_json_token());
  if (token.starts_with('{')) {
    for (ondemand::field field : value.get_object()) {
      field.unescaped_key().value();
      Validate(field.value(), depth + 1);
    }
  } else if (token.starts_with('[')) {
    for (ondemand::value item : value.get_array()) Validate(item, depth + 1);
  } else if (token.starts_with('"')) {
    value.get_string().value();
  } else if (token != "null" && token != "true" && token != "false" && !IsJsonNumber(token)) {
    throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  }
}

}  // namespace

struct JsonSplitter::Parser {
  ondemand::parser parser;
  ondemand::document document;
  std::string padded;  ///< simdjson reads past the end of its input.
  std::string_view original;

  std::string_view InOriginal(std::string_view part) const {
    return original.substr(part.data() - padded.data(), part.size());
  }

  Member ReadMember(std::string_view key, ondemand::value value, CellStore& store) {
    std::string_view raw = Trim(value.raw_json_token());
    if (raw.starts_with('"')) {
      raw = InOriginal(raw);
      return {key, raw,
              raw.contains('\\') ? store.emplace_back(value.get_string().value()) : raw.substr(1, raw.size() - 2)};
    }
    Validate(value, 1);
    if (raw.starts_with('{') || raw.starts_with('[')) raw = Trim({raw.begin(), document.current_location().value()});
    raw = InOriginal(raw);
    return {key, raw, raw == "null" ? Cell{} : raw};
  }
};

JsonSplitter::JsonSplitter() : parser_(std::make_unique<Parser>()) {}

JsonSplitter::~JsonSplitter() = default;

Problem JsonSplitter::Split(std::string_view json, CellStore& store) {
  members_.clear();
  json = Trim(json);
  is_object_ = json.starts_with('{');
  if (!is_object_ && !json.starts_with('[')) return "is not a JSON object or array";
  Parser& state = *parser_;
  state.original = json;
  state.padded.assign(json).append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    state.document = state.parser.iterate(state.padded.data(), json.size(), state.padded.size());
    if (is_object_) {
      for (ondemand::field field : state.document.get_object()) {
        std::string_view key = state.InOriginal(field.escaped_key());
        if (key.contains('\\')) key = store.emplace_back(field.unescaped_key().value());
        members_.push_back(state.ReadMember(key, field.value(), store));
      }
    } else {
      for (ondemand::value item : state.document.get_array()) members_.push_back(state.ReadMember({}, item, store));
    }
    return state.document.at_end() ? nullptr : "has more text after its JSON value";
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::DEPTH_ERROR) return "is nested more than 200 levels deep";
    return error.error() == simdjson::UTF8_ERROR ? "is not UTF-8 text" : "is not valid JSON";
  }
}

}  // namespace culvert
