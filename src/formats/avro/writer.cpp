#include <zlib.h>

#include <algorithm>
#include <format>
#include <set>

#include "data/calendar.h"
#include "formats/avro/avro.h"
#include "formats/leaves.h"

namespace culvert::avro {
namespace {

using arrow::Type;
/// Appends the value in one row.
using Putter = std::function<void(int64_t row, std::string& out)>;

constexpr size_t kBlockBytes = 256 << 10;

void PutLong(int64_t value, std::string& out) {
  uint64_t zigzag = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  for (; zigzag >= 0x80; zigzag >>= 7) out += static_cast<char>(zigzag | 0x80);
  out += static_cast<char>(zigzag);
}

void PutBytes(std::string_view bytes, std::string& out) {
  PutLong(std::ssize(bytes), out);
  out += bytes;
}

/// Writes the schema. Each value but a map's key may be null, unless its column is not nullable.
class SchemaWriter {
 public:
  Json Record(const arrow::FieldVector& fields, bool is_table) {
    Json record{
        {"type", "record"}, {"name", is_table ? "Row" : std::format("Row{}", ++records_)}, {"fields", Json::array()}};
    std::set<std::string> names;
    for (const auto& field : fields) {
      std::string name = field->name();
      std::ranges::replace_if(name, [](char c) { return !IsDigit(c) && ((c | 0x20) < 'a' || (c | 0x20) > 'z'); }, '_');
      if (name.empty() || IsDigit(name[0])) name.insert(0, "_");
      while (!names.insert(name).second) name += std::format("_{}", names.size() + 1);
      const bool is_nullable = !is_table || field->nullable();
      Json& entry = record["fields"].emplace_back(
          Json{{"name", name}, {"type", is_nullable ? Nullable(*field->type()) : Of(*field->type())}});
      if (is_nullable) entry["default"] = nullptr;
      if (name != field->name()) entry[kNameProperty] = field->name();
    }
    return record;
  }

 private:
  Json Nullable(const arrow::DataType& type) {
    return type.id() == Type::NA ? Json("null") : Json::array({"null", Of(type)});
  }

  Json Of(const arrow::DataType& type) {
    const auto logical = [](const char* stored, const std::string& name) {
      return Json{{"type", stored}, {"logicalType", name}};
    };
    switch (type.id()) {
      case Type::NA:
        return "null";
      case Type::BOOL:
        return "boolean";
      case Type::UINT32:
      case Type::INT64:
        return "long";
      case Type::FLOAT:
        return "float";
      case Type::DOUBLE:
        return "double";
      case Type::STRING:
        return "string";
      case Type::BINARY:
        return "bytes";
      case Type::DATE32:
        return logical("int", "date");
      case Type::TIME64:
        return logical("long", "time-micros");
      case Type::TIMESTAMP:
        return logical("long", std::format("{}timestamp-{}", IsInstant(type) ? "" : "local-",
                                           FractionDigits(type) == 9 ? "nanos" : "micros"));
      case Type::DECIMAL128:
      case Type::DECIMAL256: {
        const auto& decimal = As<arrow::DecimalType>(type);
        return {{"type", "bytes"},
                {"logicalType", "decimal"},
                {"precision", decimal.precision()},
                {"scale", decimal.scale()}};
      }
      case Type::LIST:
        return {{"type", "array"}, {"items", Nullable(*type.field(0)->type())}};
      case Type::MAP:
        return {{"type", "map"}, {"values", Nullable(*As<arrow::MapType>(type).item_type())}};
      case Type::STRUCT:
        return Record(type.fields(), /*is_table=*/false);
      default:
        return "int";
    }
  }

  int records_ = 0;
};

Putter MakePutter(const ArrayPtr& array, bool is_nullable);

template <typename T>
Putter Integers(const ArrayPtr& array) {
  return [array, values = array->data()->GetValues<T>(1)](int64_t row, std::string& out) {
    PutLong(static_cast<int64_t>(+values[row]), out);
  };
}

Putter Sequences(const ArrayPtr& array) {
  const ArrayPtr& items = As<arrow::ListArray>(*array).values();
  const bool is_map = array->type_id() == Type::MAP;
  return
      [array, put_key = is_map ? MakePutter(As<arrow::StructArray>(*items).field(0), /*is_nullable=*/false) : nullptr,
       put_item = MakePutter(is_map ? As<arrow::StructArray>(*items).field(1) : items, /*is_nullable=*/true)](
          int64_t row, std::string& out) {
        const auto& lists = As<arrow::ListArray>(*array);
        if (lists.value_length(row) > 0) PutLong(lists.value_length(row), out);
        for (int64_t item = lists.value_offset(row); item < lists.value_offset(row + 1); ++item) {
          if (put_key) put_key(item, out);
          put_item(item, out);
        }
        PutLong(0, out);
      };
}

Putter Values(const ArrayPtr& array) {
  const int width = array->type()->byte_width();
  const auto bytes_of = [array, width](int64_t row) {
    return Cell(array->data()->GetValues<char>(1, 0) + (array->offset() + row) * width, width);
  };
  switch (array->type_id()) {
    case Type::BOOL:
      return
          [array](int64_t row, std::string& out) { out += As<arrow::BooleanArray>(*array).Value(row) ? '\1' : '\0'; };
    case Type::FLOAT:
    case Type::DOUBLE:
      return [bytes_of](int64_t row, std::string& out) { out += bytes_of(row); };
    case Type::STRING:
    case Type::BINARY:
      return [array](int64_t row, std::string& out) { PutBytes(As<arrow::BinaryArray>(*array).GetView(row), out); };
    case Type::DECIMAL128:
    case Type::DECIMAL256:
      return [bytes_of](int64_t row, std::string& out) {
        Cell bytes = bytes_of(row);
        while (bytes.size() > 1 && bytes.back() == ((bytes[bytes.size() - 2] & 0x80) != 0 ? '\xFF' : '\0'))
          bytes.remove_suffix(1);
        PutLong(std::ssize(bytes), out);
        out.append(bytes.rbegin(), bytes.rend());
      };
    case Type::DATE32:
      return Integers<int32_t>(array);
    case Type::LIST:
    case Type::MAP:
      return Sequences(array);
    case Type::STRUCT: {
      std::vector<Putter> fields;
      for (const auto& field : As<arrow::StructArray>(*array).fields())
        fields.push_back(MakePutter(field, /*is_nullable=*/true));
      return [fields = std::move(fields)](int64_t row, std::string& out) {
        for (const auto& put : fields) put(row, out);
      };
    }
    default:
      return VisitInteger(*array->type(), [&]<typename T>(T) { return Integers<T>(array); });
  }
}

Putter MakePutter(const ArrayPtr& array, bool is_nullable) {
  if (array->type_id() == Type::NA) return [](int64_t /*row*/, std::string& /*out*/) {};
  if (!is_nullable) return Values(array);
  return [array, put = Values(array)](int64_t row, std::string& out) {
    const bool is_valid = array->IsValid(row);
    PutLong(is_valid ? 1 : 0, out);
    if (is_valid) put(row, out);
  };
}

class Encoder final : public FileEncoder {
 public:
  Encoder(std::string codec, const TableSchema& table, ByteSink& file)
      : codec_(std::move(codec)), table_(table), file_(file) {
    arrow::FieldVector fields;
    for (const auto& column : table.columns) fields.push_back(arrow::field(column.name, column.type, column.nullable));
    const std::string schema = SchemaWriter().Record(fields, /*is_table=*/true).dump();
    std::string header(kSignature);
    PutLong(2, header);
    for (const auto& text : Strings{"avro.schema", schema, "avro.codec",
                                    codec_ == "none" ? "null" : (codec_ == "zstd" ? "zstandard" : codec_)})
      PutBytes(text, header);
    PutLong(0, header);
    file_.Write(header + sync_);
  }

  void Write(const arrow::RecordBatch& rows) override {
    std::vector<Putter> columns;
    columns.reserve(rows.num_columns());
    for (int i = 0; i < rows.num_columns(); ++i)
      columns.push_back(MakePutter(rows.column(i), table_.columns[i].nullable));
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      for (const auto& put : columns) put(row, block_);
      if (++records_ == kBlockBytes || block_.size() >= kBlockBytes) Flush();
    }
  }

  int64_t held_bytes() const override { return std::ssize(block_); }

  void End() override {
    if (records_ > 0) Flush();
  }

 private:
  std::string Packed() const {
    if (codec_ == "none") return block_;
    if (codec_ == "deflate") return Deflate(block_);
    StringSink packed;
    if (codec_ == "snappy") {
      packed.bytes() = SnappyCompress(block_);
      AppendBigEndian(crc32_z(0, reinterpret_cast<const Bytef*>(block_.data()), block_.size()), 4, packed.bytes());
    } else {
      const auto compressor = Compress(packed, codec_ == "zstd" ? Codec::kZstd : Codec::kBzip2);
      compressor->Write(block_);
      compressor->Close();
    }
    return std::move(packed.bytes());
  }

  void Flush() {
    std::string out;
    PutLong(static_cast<int64_t>(std::exchange(records_, 0)), out);
    PutBytes(Packed(), out);
    file_.Write(out += sync_);
    block_.clear();
  }

  std::string codec_;
  const TableSchema& table_;
  ByteSink& file_;
  std::string sync_ = RandomId();
  std::string block_;
  size_t records_ = 0;
};

}  // namespace

OutputFormat MakeOutput(const std::string& codec) {
  return [codec](const RunContext& /*context*/, const TableSchema& table, ByteSink& file) {
    return std::make_unique<Encoder>(codec, table, file);
  };
}

TypePtr StoredType(const TypePtr& type) {
  return ReplaceLeaves(type, [](const TypePtr& leaf, bool is_key) {
    if (is_key || leaf->id() == Type::DURATION) return arrow::utf8();
    return leaf->id() == Type::UINT64 ? DecimalType(20, 0) : leaf;
  });
}

}  // namespace culvert::avro
