#include "connectors/mongodb/document.h"

#include "base/formatted.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/json/loose_json.h"

namespace culvert::mongodb {

int64_t Value::integer() const {
  if (type == BSON_TYPE_DOUBLE) return static_cast<int64_t>(LoadAs<double>(bytes));
  if (type == BSON_TYPE_INT32) return LoadAs<int32_t>(bytes);
  return type == BSON_TYPE_INT64 ? LoadAs<int64_t>(bytes) : 0;
}

Value Value::operator[](std::string_view name) const {
  Value found;
  ForEach([&](std::string_view own, Value value) { found = own == name ? value : found; });
  return found;
}

std::vector<Value> Value::items() const {
  std::vector<Value> values;
  ForEach([&](std::string_view /*name*/, Value value) { values.push_back(value); });
  return values;
}

std::vector<Value> SplitDocuments(std::string_view bytes) {
  std::vector<Value> documents;
  for (; !bytes.empty(); bytes.remove_prefix(documents.back().bytes.size()))
    documents.emplace_back(BSON_TYPE_DOCUMENT, bytes.substr(0, LoadAs<int32_t>(bytes)));
  return documents;
}

Document Document::Parse(const std::string& json) {
  const std::string strict = Json::accept(json) ? json : RepairJson(json).value_or(json);
  bson_error_t error{.message = "it is no object"};
  bson_t* parsed = Trim(strict).starts_with('{')
                       ? bson_new_from_json(reinterpret_cast<const uint8_t*>(strict.data()), std::ssize(strict), &error)
                       : nullptr;
  if (parsed == nullptr) {
    throw Error(Code::kJob, Formatted("'{}' is not a JSON document: {}", Excerpt(json), std::string(error.message)),
                R"(write Extended JSON, such as {"at": {"$gte": {"$date": "2024-01-01T00:00:00Z"}}})");
  }
  Document document({reinterpret_cast<const char*>(bson_get_data(parsed)), parsed->len});
  bson_destroy(parsed);
  return document;
}

Document& Document::Add(std::string_view name, Value value) {
  bytes_.pop_back();
  AppendMember(name, value, bytes_);
  EndDocument(0, bytes_);
  return *this;
}

Document& Document::AddText(std::string_view name, std::string_view text) {
  std::string bytes;
  AppendRaw(static_cast<int32_t>(text.size() + 1), bytes);
  bytes.append(text).push_back('\0');
  return Add(name, Value{BSON_TYPE_UTF8, bytes});
}

Document& Document::AddNumber(std::string_view name, int64_t number) {
  return Add(name, Value{BSON_TYPE_INT64, {reinterpret_cast<const char*>(&number), sizeof number}});
}

Document& Document::AddFlag(std::string_view name, bool flag) {
  return Add(name, Value{BSON_TYPE_BOOL, {flag ? "\1" : "\0", 1}});
}

Document& Document::AddArray(std::string_view name, const std::vector<Value>& items) {
  bytes_.pop_back();
  AppendMember(name, {BSON_TYPE_ARRAY}, bytes_);
  const size_t start = BeginDocument(bytes_);
  for (size_t index = 0; index < items.size(); ++index) AppendMember(std::to_string(index), items[index], bytes_);
  EndDocument(start, bytes_);
  EndDocument(0, bytes_);
  return *this;
}

size_t BeginDocument(std::string& out) { return out.append(4, '\0').size() - 4; }

void EndDocument(size_t start, std::string& out) {
  out += '\0';
  const auto size = static_cast<int32_t>(out.size() - start);
  std::memcpy(&out[start], &size, sizeof size);
}

void AppendMember(std::string_view name, Value value, std::string& out) {
  out += static_cast<char>(value.type);
  out += name;
  out += '\0';
  out += value.bytes;
}

}  // namespace culvert::mongodb
