#include <algorithm>
#include <array>
#include <cstring>

#include "data/format_column.h"
#include "formats/csv/csv.h"

namespace culvert::csv {
namespace {

/// Rows at a time, so that their text stays in the processor's cache.
constexpr int64_t kSliceRows = 1024;

/// Copies a short cell in two overlapping moves, which is faster than a call.
char* Put(Cell cell, char* out) {
  const size_t size = cell.size();
  const auto in_two = [&]<size_t kWidth> {
    std::memcpy(out, cell.data(), kWidth);
    std::memcpy(out + size - kWidth, cell.data() + size - kWidth, kWidth);
  };
  if (size > 32) {
    std::memcpy(out, cell.data(), size);
  } else if (size >= 16) {
    in_two.operator()<16>();
  } else if (size >= 8) {
    in_two.operator()<8>();
  } else if (size >= 4) {
    in_two.operator()<4>();
  } else {
    for (size_t i = 0; i < size; ++i) out[i] = cell[i];
  }
  return out + size;
}

class Encoder final : public FileEncoder {
 public:
  Encoder(Dialect dialect, const TableSchema& table, ByteSink& file)
      : dialect_(std::move(dialect)), file_(file), specials_(std::string{dialect_.delimiter, '"', '\n', '\r'}) {
    for (const char c : dialect_.row_end) {
      if (!specials_.contains(c)) specials_ += c;
    }
    for (const unsigned char c : specials_) forces_quotes_[c] = true;
    for (const auto& column : table.columns)
      is_text_.push_back(column.type->id() == arrow::Type::STRING && column.meaning != Meaning::kNumber);
    if (!dialect_.header || file.size() > 0) return;
    std::vector<TextColumn> header;
    for (const auto& column : table.columns)
      Protect(header.emplace_back(std::vector<Cell>{column.name}), /*is_text=*/true);
    WriteRows(header, 1);
  }

  void Write(const arrow::RecordBatch& rows) override {
    std::vector<TextColumn> columns(rows.num_columns());
    for (int64_t done = 0; done < rows.num_rows(); done += kSliceRows) {
      const auto slice = rows.Slice(done, kSliceRows);
      for (int i = 0; i < rows.num_columns(); ++i) {
        columns[i] = FormatText(*slice->column(i));
        Protect(columns[i], is_text_[i]);
      }
      WriteRows(columns, slice->num_rows());
    }
  }

  void End() override {}

 private:
  /// Replaces the cells that cannot be written as they are. A column's cells lie side by side, so one search rules out
  /// quoting for most columns.
  void Protect(TextColumn& column, bool is_text) {
    const auto first = std::ranges::find_if_not(column.cells, &Cell::empty);
    const auto last = std::ranges::find_if_not(column.cells | std::views::reverse, &Cell::empty);
    const Cell all = first == column.cells.end() ? Cell{} : Cell(first->begin(), last->end());
    const bool has_specials = std::ranges::any_of(specials_, [&](char c) { return all.contains(c); });
    const bool escapes = is_text && dialect_.escapes_formulas;
    const Cell null_text = dialect_.null_text;
    for (Cell& cell : column.cells) {
      if (IsNull(cell)) {
        cell = null_text;
      } else {
        if (escapes && !cell.empty() && std::string_view("=+-@\t\r").contains(cell[0]))
          cell = store_.emplace_back("'").append(cell);
        if (cell.empty() || cell == null_text || (has_specials && HasSpecial(cell)))
          cell = store_.emplace_back(QuoteDoubling(cell, '"'));
      }
      bytes_ += cell.size() + 1;
    }
  }

  bool HasSpecial(Cell cell) const {
    bool found = false;
    for (const unsigned char c : cell) found |= forces_quotes_[c];
    return found;
  }

  void WriteRows(const std::vector<TextColumn>& columns, int64_t rows) {
    const size_t size = std::exchange(bytes_, 0) + rows * dialect_.row_end.size();
    if (text_.size() < size) text_.resize(size);
    char* out = text_.data();
    const char delimiter = dialect_.delimiter;
    for (int64_t row = 0; row < rows; ++row) {
      for (const auto& column : columns) {
        out = Put(column.cells[row], out);
        *out++ = delimiter;
      }
      out = Put(dialect_.row_end, columns.empty() ? out : out - 1);
    }
    file_.Write({text_.data(), out});
    store_.clear();
  }

  Dialect dialect_;
  ByteSink& file_;
  std::string specials_;
  std::array<bool, 256> forces_quotes_{};
  std::vector<bool> is_text_;
  CellStore store_;
  size_t bytes_ = 0;  ///< Of the cells protected since the last write, with their delimiters.
  std::string text_;
};

}  // namespace

OutputFormat MakeOutput(Dialect dialect) {
  return [dialect = std::move(dialect)](const RunContext& /*context*/, const TableSchema& table, ByteSink& file) {
    return std::make_unique<Encoder>(dialect, table, file);
  };
}

}  // namespace culvert::csv
