#include "data/json_splitter.h"

#include <simdjson.h>

#include <bit>

#include "base/config_node.h"
#include "base/text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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

/// The fast way for most records: an object of scalars whose strings have no escapes. Any other text, right or wrong,
/// is left to simdjson.
class FlatObject {
 public:
  /// `json` starts with '{' and ends with '}', which stops every scan but that of a string.
  explicit FlatObject(std::string_view json) : json_(json), at_(json.begin() + 1) {}

  bool Split(std::vector<JsonSplitter::Member>& members) {
    do {
      SkipSpaces();
      const char* key = at_;
      if (!SkipString()) return false;
      JsonSplitter::Member& member = members.emplace_back(std::string_view(key + 1, at_ - 1));
      if (*at_++ != ':') return false;
      SkipSpaces();
      const char* value = at_;
      if (*value == '"' ? !SkipString() : !SkipScalar()) return false;
      member.raw = {value, at_};
      if (*value != 'n') member.text = *value == '"' ? Cell(value + 1, at_ - 1) : member.raw;
      SkipSpaces();
    } while (*at_++ == ',');
    return at_ == json_.end() && (!has_high_bytes_ || IsUtf8(json_));
  }

 private:
  void SkipSpaces() {
    while (*at_ == ' ') ++at_;
  }

  /// The next quote, backslash, control character or byte above 127, or the end.
  const char* FindSpecial(const char* at) const {
#ifdef __SSE2__
    for (; json_.end() - at >= 16; at += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
      const __m128i signs =
          _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
      const unsigned found = _mm_movemask_epi8(_mm_or_si128(signs, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
      if (found != 0) return at + std::countr_zero(found);
    }
#endif
    while (at != json_.end() && *at != '"' && *at != '\\' && static_cast<signed char>(*at) >= ' ') ++at;
    return at;
  }

  bool SkipString() {
    if (*at_ != '"') return false;
    const char* at = FindSpecial(at_ + 1);
    while (at != json_.end() && static_cast<signed char>(*at) < 0) {
      has_high_bytes_ = true;
      while (static_cast<signed char>(*at) < 0) ++at;
      at = FindSpecial(at);
    }
    if (at == json_.end() || *at != '"') return false;
    at_ = at + 1;
    return true;
  }

  bool SkipDigits() {
    const char* start = at_;
    while (IsDigit(*at_)) ++at_;
    return at_ != start;
  }

  bool SkipScalar() {
    if (*at_ > '9') {
      const std::string_view word = *at_ == 'n' ? "null" : (*at_ == 't' ? "true" : "false");
      if (!std::string_view(at_, json_.end()).starts_with(word)) return false;
      at_ += word.size();
      return true;
    }
    if (*at_ == '-') ++at_;
    if ((at_[0] == '0' && IsDigit(at_[1])) || !SkipDigits()) return false;
    if (*at_ != '.') return true;
    ++at_;
    return SkipDigits();
  }

  std::string_view json_;
  const char* at_;
  bool has_high_bytes_ = false;
};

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

JsonSplitter::JsonSplitter() = default;

JsonSplitter::~JsonSplitter() = default;

Problem JsonSplitter::Split(std::string_view json, CellStore& store) {
  members_.clear();
  json = Trim(json);
  is_object_ = json.starts_with('{');
  if (!is_object_ && !json.starts_with('[')) return "is not a JSON object or array";
  if (is_object_ && json.ends_with('}') && FlatObject(json).Split(members_)) return nullptr;
  members_.clear();
  if (parser_ == nullptr) parser_ = std::make_unique<Parser>();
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
