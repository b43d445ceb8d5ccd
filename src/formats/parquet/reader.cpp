#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "data/format_column.h"
#include "formats/parquet/parquet.h"
#include "formats/typed_input.h"
#include "io/arrow_streams.h"

namespace culvert::parquet_file {
namespace {

constexpr int64_t kBatchBytes = 512 << 10;

void CollectLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) CollectLeaves(child, leaves);
}

class File final : public TypedFile {
 public:
  explicit File(const InputFilePtr& bytes)
      : input_(std::make_shared<ArrowInput>(bytes)),
        buffer_bytes_(bytes->is_remote() ? 1 << 20 : 64 << 10),
        file_(input_->Guard([&] { return OpenFile(arrow::TimeUnit::MICRO); })),
        metadata_(file_->parquet_reader()->metadata()) {}

  arrow::FieldVector fields() const override {
    arrow::FieldVector fields;
    for (const auto& field : file_->manifest().schema_fields) fields.push_back(field.field);
    return fields;
  }

  std::vector<int64_t> parts() const override {
    std::vector<int64_t> rows(metadata_->num_row_groups());
    for (int group = 0; group < metadata_->num_row_groups(); ++group)
      rows[group] = metadata_->RowGroup(group)->num_rows();
    return rows;
  }

  void Start(const std::vector<int>& fields, int64_t first, int64_t end) override {
    leaves_.clear();
    int96_leaves_.clear();
    for (const int index : fields) {
      const auto& field = file_->manifest().schema_fields[index];
      CollectLeaves(field, leaves_);
      if (field.is_leaf() && metadata_->schema()->Column(field.column_index)->physical_type() == parquet::Type::INT96)
        int96_leaves_.push_back(field.column_index);
    }
    batches_.reset();
    group_ = static_cast<int>(first);
    end_ = end;
  }

  std::shared_ptr<arrow::RecordBatch> Next(RowErrors& errors) override {
    return input_->Guard([&] {
      auto rows = batches_ != nullptr ? Unwrap(batches_->Next()) : nullptr;
      for (; rows == nullptr && group_ < end_; rows = Unwrap(batches_->Next())) OpenGroup(group_++);
      const auto nanos = rows != nullptr && !int96_leaves_.empty() ? Unwrap(nano_batches_->Next()) : nullptr;
      for (int i = 0; nanos != nullptr && i < nanos->num_columns(); ++i) {
        const int column = rows->schema()->GetFieldIndex(nanos->column_name(i));
        CheckNoNanosLost(*rows->column(column), *nanos->column(i), {errors, column});
      }
      return rows;
    });
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> OpenFile(arrow::TimeUnit::type int96_unit) const {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(buffer_bytes_);
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_arrow_extensions_enabled(true);
    arrow_properties.set_coerce_int96_timestamp_unit(int96_unit);
    parquet::arrow::FileReaderBuilder builder;
    Check(builder.Open(input_, properties));
    return Unwrap(builder.properties(arrow_properties)->Build());
  }

  void OpenGroup(int group) {
    const auto metadata = metadata_->RowGroup(group);
    const int64_t row_bytes =
        std::max<int64_t>(metadata->total_byte_size(), 0) / std::max<int64_t>(metadata->num_rows(), 1);
    const auto open = [&](parquet::arrow::FileReader& file, const std::vector<int>& leaves) {
      file.set_batch_size(std::clamp<int64_t>(kBatchBytes / (row_bytes + 1), 1, 4096));
      return Unwrap(file.GetRecordBatchReader({group}, leaves));
    };
    batches_ = open(*file_, leaves_);
    if (int96_leaves_.empty()) return;
    if (nano_file_ == nullptr) nano_file_ = OpenFile(arrow::TimeUnit::NANO);
    nano_batches_ = open(*nano_file_, int96_leaves_);
  }

  /// INT96 timestamps have a wider range than nanoseconds and finer steps than microseconds, so they are read as both.
  static void CheckNoNanosLost(const arrow::Array& micros, const arrow::Array& nanos, const ColumnErrors& errors) {
    for (int64_t row = 0; row < micros.length(); ++row) {
      const uint64_t scaled = micros.data()->GetValues<uint64_t>(1)[row] * 1000;  // wraps as the nanoseconds did
      if (micros.IsNull(row) || scaled == nanos.data()->GetValues<uint64_t>(1)[row]) continue;
      errors.Add(row, FormatText(*nanos.Slice(row, 1)).cells[0], "is an INT96 timestamp finer than a microsecond");
    }
  }

  std::shared_ptr<ArrowInput> input_;
  int64_t buffer_bytes_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<parquet::arrow::FileReader> nano_file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<int> leaves_;
  std::vector<int> int96_leaves_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::unique_ptr<arrow::RecordBatchReader> nano_batches_;
  int group_ = 0;
  int64_t end_ = 0;
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput() {
  return MakeTypedInput("Parquet", [](const FileInput& input) { return std::make_unique<File>(input.Unpacked()); });
}

}  // namespace culvert::parquet_file
