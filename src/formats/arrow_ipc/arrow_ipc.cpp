#include "formats/arrow_ipc/arrow_ipc.h"

#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/compression.h>

#include "formats/typed_input.h"
#include "io/arrow_streams.h"

namespace culvert::arrow_ipc {
namespace {

constexpr int64_t kBatchRows = 4096;

class File final : public TypedFile {
 public:
  explicit File(const InputFilePtr& bytes)
      : input_(std::make_shared<ArrowInput>(bytes)), is_file_(bytes->Read(0, 6) == "ARROW1") {
    File::Start({}, 0, 0);
    fields_ = (is_file_ ? file_->schema() : stream_->schema())->fields();
  }

  arrow::FieldVector fields() const override { return fields_; }

  void Start(const std::vector<int>& fields, int64_t /*first*/, int64_t /*end*/) override {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.included_fields = fields;
    input_->Guard([&] {
      Check(input_->Seek(0));
      if (is_file_) file_ = Unwrap(arrow::ipc::RecordBatchFileReader::Open(input_, options));
      if (!is_file_) stream_ = Unwrap(arrow::ipc::RecordBatchStreamReader::Open(input_, options));
    });
  }

  std::shared_ptr<arrow::RecordBatch> Next(RowErrors& /*errors*/) override {
    while (whole_ == nullptr || rows_done_ >= whole_->num_rows()) {
      whole_ = input_->Guard([&] {
        if (!is_file_) return Unwrap(stream_->Next());
        return batches_done_ < file_->num_record_batches() ? Unwrap(file_->ReadRecordBatch(batches_done_++)) : nullptr;
      });
      if (whole_ == nullptr) return nullptr;
      Check(whole_->ValidateFull());  // the reader trusts the file's offsets
      rows_done_ = 0;
    }
    return whole_->Slice(std::exchange(rows_done_, rows_done_ + kBatchRows), kBatchRows);
  }

 private:
  std::shared_ptr<ArrowInput> input_;
  bool is_file_;
  arrow::FieldVector fields_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  std::shared_ptr<arrow::RecordBatch> whole_;
  int batches_done_ = 0;
  int64_t rows_done_ = 0;
};

class Encoder final : public FileEncoder {
 public:
  Encoder(const std::string& codec, bool as_stream, const TableSchema& table, ByteSink& file)
      : output_(std::make_shared<ArrowOutput>(file)), schema_(ToStoredSchema(table)) {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.use_threads = false;
    if (codec != "none")
      options.codec =
          Unwrap(arrow::util::Codec::Create(codec == "lz4" ? arrow::Compression::LZ4_FRAME : arrow::Compression::ZSTD));
    writer_ = Unwrap(as_stream ? arrow::ipc::MakeStreamWriter(output_, schema_, options)
                               : arrow::ipc::MakeFileWriter(output_, schema_, options));
  }

  void Write(const arrow::RecordBatch& rows) override {
    output_->Guard([&] {
      Check(writer_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, rows.num_rows(), rows.column_data())));
    });
  }

  void End() override {
    output_->Guard([&] { Check(writer_->Close()); });
  }

 private:
  std::shared_ptr<ArrowOutput> output_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput() {
  return MakeTypedInput("Arrow", [](const FileInput& input) { return std::make_unique<File>(input.Unpacked()); });
}

OutputFormat MakeOutput(const std::string& codec, bool as_stream) {
  return [codec, as_stream](const RunContext& /*context*/, const TableSchema& table, ByteSink& file) {
    return std::make_unique<Encoder>(codec, as_stream, table, file);
  };
}

}  // namespace culvert::arrow_ipc
