#include "connectors/lake/records.h"

#include "connectors/lake/storage.h"
#include "formats/avro/datum.h"

namespace culvert::lake {
namespace {

constexpr size_t kBlockBytes = 256 << 10;
constexpr int kMaxDepth = 100;

const std::string& KindOf(const Json& schema) {
  return (schema.is_object() ? schema.at("type") : schema).get_ref<const std::string&>();
}

class Decoder {
 public:
  explicit Decoder(const Json& schema) { NoteNames(schema, 0); }

  Json Decode(const Json& schema, avro::Cursor& in, int depth = 0) const {
    in.CountValue();
    if (depth > kMaxDepth) ThrowDamaged("an Avro record is nested too deeply");
    if (schema.is_array()) return Decode(schema.at(static_cast<size_t>(in.Long())), in, depth + 1);
    const std::string& kind = KindOf(schema);
    if (kind == "long" || kind == "int" || kind == "enum") return in.Long();
    if (kind == "null") return nullptr;
    if (kind == "bytes") return Binary(in.Take(in.Long()));
    if (kind == "string") return in.Take(in.Long());
    if (kind == "boolean") return in.Take(1)[0] != '\0';
    if (kind == "float" || kind == "double") return Binary(in.Take(kind == "float" ? 4 : 8));
    if (kind == "fixed") return Binary(in.Take(schema.at("size")));
    if (kind == "array" || kind == "map") return DecodeItems(schema, in, depth);
    if (kind != "record") return Decode(*named_.at(kind.substr(kind.rfind('.') + 1)), in, depth + 1);
    Json record = Json::object();
    for (const Json& field : schema.at("fields"))
      record[field.at("name").get_ref<const std::string&>()] = Decode(field.at("type"), in, depth + 1);
    return record;
  }

 private:
  void NoteNames(const Json& schema, int depth) {
    if (!schema.is_structured() || depth > kMaxDepth) return;
    if (schema.contains("name") && (schema.contains("fields") || schema.contains("size"))) {
      const std::string name = schema["name"];
      named_[name.substr(name.rfind('.') + 1)] = &schema;
    }
    for (const Json& part : schema) NoteNames(part, depth + 1);
  }

  Json DecodeItems(const Json& schema, avro::Cursor& in, int depth) const {
    const bool is_map = schema.contains("values");
    Json items = is_map ? Json::object() : Json::array();
    for (int64_t count = in.Long(); count != 0; count = in.Long()) {
      if (count < 0) in.Long();  // their size in bytes
      for (; count != 0; count += count < 0 ? 1 : -1) {
        Json& item = is_map ? items[std::string(in.Take(in.Long()))] : items.emplace_back();
        item = Decode(schema.at(is_map ? "values" : "items"), in, depth + 1);
      }
    }
    return items;
  }

  std::map<std::string, const Json*> named_;
};

void Encode(const Json& schema, const Json& value, std::string& out) {
  if (schema.is_array()) {
    avro::PutLong(value.is_null() ? 0 : 1, out);
    if (!value.is_null()) Encode(schema[1], value, out);
    return;
  }
  const std::string& kind = KindOf(schema);
  if (kind == "long" || kind == "int") return avro::PutLong(value, out);
  if (kind == "bytes") return avro::PutBytes(BytesOf(value), out);
  if (kind == "string") return avro::PutBytes(value.get_ref<const std::string&>(), out);
  if (kind == "boolean") {
    out += value.get<bool>() ? '\1' : '\0';
  } else if (kind == "record") {
    for (const Json& field : schema.at("fields"))
      Encode(field.at("type"), Member(value, field.at("name").get_ref<const std::string&>()), out);
  } else if (kind == "array") {
    if (!value.empty()) avro::PutLong(std::ssize(value), out);
    for (const Json& item : value) Encode(schema.at("items"), item, out);
    avro::PutLong(0, out);
  } else {
    out += BytesOf(value);
  }
}

void DecodeRecords(std::string file, const std::function<void(Json&, const Json&)>& visit) {
  constexpr int64_t kMaxExpansion = 10'000;  // entries are much alike
  avro::BlockReader blocks(StreamOf(MemoryFile(std::move(file))), kMaxExpansion);
  const Decoder decoder(blocks.schema());
  avro::Cursor block;
  for (int64_t records = 0; blocks.Next(block, records);) {
    for (; records > 0; --records) {
      block.StartBatch();
      Json record = decoder.Decode(blocks.schema(), block);
      visit(record, blocks.schema());
    }
    if (block.left() > 0) ThrowDamaged("an Avro block holds more than its records");
  }
}

}  // namespace

void ReadRecords(Storage& storage, const std::string& location, const std::function<void(Json&, const Json&)>& visit) {
  try {
    DecodeRecords(storage.Read(location), visit);
  } catch (...) {
    throw CurrentError().At({location});
  }
}

RecordWriter::RecordWriter(Json schema, std::map<std::string, std::string> notes)
    : schema_(std::move(schema)), file_(blocks_.Header(schema_, std::move(notes))) {}

void RecordWriter::Add(const Json& record) {
  Encode(schema_, record, block_);
  ++records_;
  if (block_.size() >= kBlockBytes) Flush();
}

void RecordWriter::Flush() { file_ += blocks_.Block(std::exchange(records_, 0), std::exchange(block_, {})); }

std::string RecordWriter::Finish() {
  if (records_ > 0) Flush();
  return std::move(file_);
}

Json Binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

std::string BytesOf(const Json& binary) { return {binary.get_binary().begin(), binary.get_binary().end()}; }

const Json& Member(const Json& object, std::string_view name) {
  static const Json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

std::string Pack(const Json& record) {
  std::string packed;
  Json::to_cbor(record, packed);
  return packed;
}

Json Unpack(const std::string& packed) { return Json::from_cbor(packed); }

}  // namespace culvert::lake
