#include "formats/binary/binary.h"

#include <algorithm>
#include <numeric>

#include "io/file_system.h"

namespace culvert::binary {
namespace {

constexpr size_t kPartBytes = 1024;
constexpr size_t kBatchBytes = 256 << 10;

class Decoder final : public FileDecoder {
 public:
  Decoder(const FileInput& input, std::string path, const TableSchema& wanted)
      : source_(input.Stream()), name_(input.name), path_(std::move(path)), wanted_(wanted) {}

  bool has_pieces() const override { return false; }
  std::optional<FilePiece> PieceAfter(const std::optional<FilePiece>& /*previous*/) override { return std::nullopt; }
  void Start(const FilePiece& /*piece*/) override {}

  std::optional<CheckedBatch> Next() override {
    while (has_more_ && bytes_.size() < kBatchBytes) {
      const std::string_view chunk = source_->Next();
      bytes_ += chunk;
      has_more_ = !chunk.empty();
    }
    if (bytes_.empty()) return std::nullopt;
    const std::string_view bytes =
        std::string_view(bytes_).substr(0, has_more_ ? bytes_.size() / kPartBytes * kPartBytes : bytes_.size());
    std::vector<Cell> parts;
    for (size_t at = 0; at < bytes.size(); at += kPartBytes) parts.push_back(bytes.substr(at, kPartBytes));
    std::vector<int64_t> indexes(parts.size());
    std::ranges::iota(indexes, std::exchange(next_part_, next_part_ + std::ssize(parts)));
    RowErrors errors;
    const arrow::ArrayVector all{
        BuildBytes(arrow::binary(), parts, {errors, 0}),
        BuildBytes(arrow::utf8(), std::vector<Cell>(parts.size(), path_), {errors, 0}),
        std::make_shared<arrow::Int64Array>(std::ssize(parts), arrow::Buffer::FromVector(std::move(indexes)))};
    if (!errors.empty()) throw Error(Code::kFailed, "this file's name is not UTF-8 text");
    arrow::ArrayVector arrays;
    for (const size_t index : Table().IndexesOf(wanted_.ColumnNames())) arrays.push_back(all[index]);
    bytes_.erase(0, bytes.size());
    return CheckedBatch{
        {.rows = arrow::RecordBatch::Make(wanted_.ToArrow(), std::ssize(parts), std::move(arrays)), .file = name_}};
  }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string name_;
  std::string path_;
  const TableSchema& wanted_;
  std::string bytes_;
  bool has_more_ = true;
  int64_t next_part_ = 0;
};

class Input final : public InputFormat {
 public:
  explicit Input(std::string root) : root_(root.ends_with('/') ? std::move(root) : root + "/") {}

  FileLayout Describe(const RunContext& /*context*/, const FileList& files,
                      const LayoutRequest& /*request*/) const override {
    return {.table = Table(), .estimated_rows = files.bytes / static_cast<int64_t>(kPartBytes)};
  }

  std::unique_ptr<FileDecoder> Open(const RunContext& /*context*/, const FileInput& input, const FileLayout& /*layout*/,
                                    const TableSchema& wanted) const override {
    return std::make_unique<Decoder>(
        input, input.name.starts_with(root_) ? input.name.substr(root_.size()) : BaseName(input.name), wanted);
  }

 private:
  std::string root_;
};

class Encoder final : public FileEncoder {
 public:
  explicit Encoder(ByteSink& file) : file_(file) {}

  void Write(const arrow::RecordBatch& rows) override {
    std::string bytes;
    for (const Cell part : CellsOf(*rows.column(0))) bytes += part;
    file_.Write(bytes);
  }

  void End() override {}

 private:
  ByteSink& file_;
};

}  // namespace

TableSchema Table() {
  return {.columns = {{"data", arrow::binary(), false},
                      {"relativePath", arrow::utf8(), false},
                      {"partIndex", arrow::int64(), false}}};
}

std::unique_ptr<InputFormat> MakeInput(std::string root) { return std::make_unique<Input>(std::move(root)); }

OutputFormat MakeOutput() {
  return [](const RunContext& /*context*/, const TableSchema& /*table*/, ByteSink& file) {
    return std::make_unique<Encoder>(file);
  };
}

}  // namespace culvert::binary
