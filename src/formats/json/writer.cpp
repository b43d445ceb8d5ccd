#include "data/format_column.h"
#include "formats/json/json_lines.h"

namespace culvert::json_lines {
namespace {

class Encoder final : public FileEncoder {
 public:
  Encoder(const TableSchema& table, ByteSink& file, bool as_array) : table_(table), file_(file), as_array_(as_array) {}

  void Write(const arrow::RecordBatch& rows) override {
    text_.clear();
    AppendJsonLines(table_, rows, text_);
    if (as_array_ && !text_.empty()) {
      text_.pop_back();
      text_ = (file_.size() == 0 ? "[\n" : ",\n") + ReplaceAll(text_, "\n", ",\n");
    }
    file_.Write(text_);
  }

  void End() override {
    if (as_array_) file_.Write(file_.size() == 0 ? "[]\n" : "\n]\n");
  }

 private:
  const TableSchema& table_;
  ByteSink& file_;
  bool as_array_;
  std::string text_;
};

OutputFormat Output(bool as_array) {
  return [as_array](const RunContext& /*context*/, const TableSchema& table, ByteSink& file) {
    return std::make_unique<Encoder>(table, file, as_array);
  };
}

}  // namespace

OutputFormat MakeOutput() { return Output(/*as_array=*/false); }

OutputFormat MakeArrayOutput() { return Output(/*as_array=*/true); }

}  // namespace culvert::json_lines
