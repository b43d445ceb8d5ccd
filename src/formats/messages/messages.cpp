#include <numeric>

#include "data/format_bytes.h"
#include "formats/avro/avro.h"
#include "formats/messages/codecs.h"

namespace culvert::messages {
namespace {

class WholeDecoder final : public Decoder {
 public:
  explicit WholeDecoder(const TableSchema& wanted) : schema_(wanted.ToArrow()) {}

  CheckedBatch Decode(Cells messages) override {
    CheckedBatch rows;
    arrow::ArrayVector arrays;
    for (const auto& field : schema_->fields())
      arrays.push_back(BuildBytes(field->type(), messages, {rows.errors, 0, "format = raw reads any bytes"}));
    rows.batch.rows = arrow::RecordBatch::Make(schema_, std::ssize(messages), std::move(arrays));
    rows.batch.lines.resize(messages.size());
    std::ranges::iota(rows.batch.lines, 0);
    return rows;
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
};

TextColumn EncodeWhole(const Batch& batch, RowErrors& /*errors*/) { return FormatBytes(*batch.rows->column(0)); }

}  // namespace

std::unique_ptr<Decoder> MakeDecoder(const Format& format, const FileLayout& layout, const TableSchema& wanted,
                                     const std::stop_token& cancel) {
  if (format.kind == Kind::kWhole) return std::make_unique<WholeDecoder>(wanted);
  if (format.kind == Kind::kAvro) return MakeAvroDecoder(format, layout, wanted, cancel);
  if (format.kind == Kind::kText || format.kind == Kind::kCsv) return MakeTextDecoder(format, layout, wanted);
  return MakeJsonDecoder(format, layout, wanted);
}

std::unique_ptr<Survey> MakeSurvey(const Format& format, const std::stop_token& cancel) {
  return format.kind == Kind::kAvro ? MakeAvroSurvey(format, cancel) : MakeJsonSurvey(format);
}

Encoder MakeEncoder(const Format& format, const TableSchema& table, bool is_key, const std::string& subject,
                    const std::stop_token& cancel) {
  if (format.kind == Kind::kWhole) return EncodeWhole;
  if (format.kind == Kind::kAvro) return MakeAvroEncoder(format, table, subject, cancel);
  if (format.kind == Kind::kText) return MakeTextEncoder(format);
  return MakeJsonEncoder(format, table, is_key);
}

TypePtr EncodedType(const Format& format, const TypePtr& type) {
  return format.kind == Kind::kAvro ? avro::StoredType(type) : type;
}

}  // namespace culvert::messages
