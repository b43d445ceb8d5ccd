#include <algorithm>
#include <array>

#include "data/format_column.h"
#include "formats/csv/csv.h"

namespace culvert::csv {
namespace {

class Encoder final : public FileEncoder {
 public:
  Encoder(Dialect dialect, const TableSchema& table, DurableFile& file) : dialect_(std::move(dialect)), file_(file) {
    for (const unsigned char c : std::string{dialect_.delimiter, '"', '\n', '\r'} + dialect_.row_end)
      forces_quotes_[c] = true;
    if (!dialect_.header || file.size() > 0) return;
    const Strings names = table.ColumnNames();
    std::vector<TextColumn> header;
    for (const auto& name : names) header.push_back({{name}});
    WriteRows(header, 1);
  }

  void Write(const arrow::RecordBatch& rows) override {
    std::vector<TextColumn> columns;
    for (const auto& array : rows.columns()) columns.push_back(FormatText(*array));
    WriteRows(columns, rows.num_rows());
  }

  void End() override {}

 private:
  bool NeedsQuotes(Cell cell) const {
    bool found = cell.empty() || cell == dialect_.null_text;
    for (const unsigned char c : cell) found |= forces_quotes_[c];
    return found;
  }

  void WriteRows(const std::vector<TextColumn>& columns, int64_t rows) {
    text_.clear();
    for (int64_t row = 0; row < rows; ++row) {
      for (const auto& column : columns) {
        const Cell cell = column.cells[row];
        if (IsNull(cell)) {
          text_ += dialect_.null_text;
        } else if (NeedsQuotes(cell)) {
          text_ += QuoteDoubling(cell, '"');
        } else {
          text_ += cell;
        }
        text_ += dialect_.delimiter;
      }
      text_.pop_back();
      text_ += dialect_.row_end;
    }
    file_.Write(text_);
  }

  Dialect dialect_;
  DurableFile& file_;
  std::array<bool, 256> forces_quotes_{};
  std::string text_;
};

}  // namespace

OutputFormat MakeOutput(Dialect dialect) {
  return [dialect = std::move(dialect)](const RunContext& /*context*/, const TableSchema& table, DurableFile& file) {
    return std::make_unique<Encoder>(dialect, table, file);
  };
}

}  // namespace culvert::csv
