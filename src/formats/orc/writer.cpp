#include <arrow/adapters/orc/adapter.h>
#include <arrow/util/compression.h>

#include "data/calendar.h"
#include "formats/leaves.h"
#include "formats/orc/orc.h"
#include "io/arrow_streams.h"

namespace culvert::orc_file {
namespace {

using arrow::Type;

class Encoder final : public FileEncoder {
 public:
  Encoder(const std::string& codec, const RunContext& context, const TableSchema& table, ByteSink& file)
      : file_(file), output_(file), schema_(table.ToArrow()) {
    arrow::adapters::orc::WriteOptions options;
    options.stripe_size = context.PieceBytes() * 2;
    options.dictionary_key_size_threshold = 0.5;
    options.compression = codec == "lz4" ? arrow::Compression::LZ4
                                         : Unwrap(arrow::util::Codec::GetCompressionType(
                                               codec == "none" ? "uncompressed" : (codec == "zlib" ? "gzip" : codec)));
    writer_ = Unwrap(arrow::adapters::orc::ORCFileWriter::Open(&output_, options));
  }

  void Write(const arrow::RecordBatch& rows) override {
    const auto batch = arrow::RecordBatch::Make(schema_, rows.num_rows(), rows.column_data());
    const int64_t size_before = file_.size();
    output_.Guard([&] { Check(writer_->Write(*batch)); });
    held_bytes_ = (file_.size() > size_before ? 0 : held_bytes_) + Batch{.rows = batch}.Bytes();
    has_rows_ = true;
  }

  int64_t held_bytes() const override { return held_bytes_; }

  void End() override {
    if (!has_rows_) Write(*Unwrap(arrow::RecordBatch::MakeEmpty(schema_)));
    output_.Guard([&] { Check(writer_->Close()); });
  }

 private:
  ByteSink& file_;
  ArrowOutput output_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<arrow::adapters::orc::ORCFileWriter> writer_;
  int64_t held_bytes_ = 0;
  bool has_rows_ = false;
};

}  // namespace

OutputFormat MakeOutput(const std::string& codec) {
  return [codec](const RunContext& context, const TableSchema& table, ByteSink& file) {
    return std::make_unique<Encoder>(codec, context, table, file);
  };
}

TypePtr StoredType(const TypePtr& type) {
  return ReplaceLeaves(type, [](const TypePtr& leaf, bool /*is_key*/) -> TypePtr {
    switch (leaf->id()) {
      case Type::UINT8:
        return arrow::int16();
      case Type::UINT16:
        return arrow::int32();
      case Type::UINT32:
        return arrow::int64();
      case Type::UINT64:
        return DecimalType(20, 0);
      case Type::NA:
      case Type::TIME64:
      case Type::DURATION:
      case Type::DECIMAL256:
        return arrow::utf8();
      default:
        return leaf;
    }
  });
}

ColumnCheck MakeCheck() {
  return [](const arrow::Array& values, const ColumnErrors& errors) {
    const auto is_in_last_second = [](const arrow::Array& leaf, int64_t index) {
      const int64_t second = PowerOfTen(FractionDigits(*leaf.type()));
      const int64_t value = leaf.data()->GetValues<int64_t>(1)[index];
      return value < 0 && value >= second / 1000 - second;
    };
    CheckLeaves(values, Type::TIMESTAMP, is_in_last_second,
                "lies in the last second of 1969, which ORC stores as the second after", errors);
  };
}

}  // namespace culvert::orc_file
