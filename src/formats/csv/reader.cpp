#include <algorithm>

#include "base/formatted.h"
#include "formats/cell_table.h"
#include "formats/csv/shape.h"
#include "formats/csv/tokenizer.h"
#include "formats/dialect_format.h"
#include "formats/file_columns.h"
#include "formats/hive_text/nested.h"

namespace culvert::csv {
namespace {

class Decoder final : public TextDecoder {
 public:
  Decoder(const RunContext& context, const FileInput& input, const std::string& encoding, const Dialect& dialect,
          const FileLayout& layout)
      : TextDecoder(context, input, encoding, dialect.read_sheet ? dialect.read_sheet(input) : nullptr),
        dialect_(dialect),
        tidies_(layout.is_tidied),
        is_sheet_(dialect.read_sheet != nullptr) {
    if (dialect_.delimiter != '\0') shape_.delimiter = dialect_.delimiter;
    SkipLines(dialect_.skip_lines.value_or(0));
    std::string_view sample = PeekBlock();
    if (tidies_ && ReadSeparatorLine(sample)) sample = PeekBlock();
    while (dialect_.header && !sample.empty() && Trim(sample).empty()) {
      Consume(sample.size(), std::ranges::count(sample, '\n'));
      sample = PeekBlock();
    }
    shape_ = FindShape(sample, line(), dialect_, tidies_, input);
    Consume(shape_.top_bytes, shape_.top_lines);
    if (!dialect_.header && !layout.table.columns.empty()) shape_.names = layout.table.ColumnNames();
  }

  Strings names() const override { return shape_.names; }

  void Want(const FileLayout& layout, const TableSchema& wanted) override {
    table_ = std::make_unique<CellTable>(layout, wanted, ParseRules::Syntax::kCsv);
    field_of_ = MatchNames(shape_.names, layout.table, wanted);
    for (const auto& [index, column] : std::views::enumerate(wanted.columns)) {
      if (!dialect_.nested_delimiter.empty() && column.type->id() == arrow::Type::STRUCT)
        nested_.emplace_back(index, column.type);
      const auto spelling = layout.spellings.find(column.name);
      if (is_sheet_ && spelling != layout.spellings.end() && spelling->second.decimal_mark == ',' &&
          !arrow::is_temporal(column.type->id()))
        with_commas_.push_back(index);
    }
    if (layout.is_final) RefuseNewColumns(shape_.names, layout);
  }

  size_t Observe(ColumnGuesses& guesses) override {
    std::vector<size_t> guess_of;
    guess_of.reserve(shape_.names.size());
    for (const auto& name : shape_.names) guess_of.push_back(guesses.IndexOf(name, guess_of.size()));
    if (!LoadBlock()) return 0;
    for (Tokenizer tokenizer(block_, shape_.delimiter, shape_.spaced); HasRecord(tokenizer);) {
      if (ReadRecord(tokenizer) != nullptr || !FitsHeader()) continue;
      for (size_t i = 0; i < guess_of.size(); ++i) {
        if (is_sheet_) {
          guesses[guess_of[i]].ObserveSheetCell(fields_[i], /*is_text=*/!IsUnquoted(fields_[i], block_));
        } else {
          guesses[guess_of[i]].Observe(fields_[i]);
        }
      }
    }
    return block_.size();
  }

  std::optional<CheckedBatch> Next() override {
    if (!LoadBlock()) return std::nullopt;
    Tokenizer tokenizer(block_, shape_.delimiter, shape_.spaced);
    while (HasRecord(tokenizer)) CollectRecord(tokenizer);
    return table_->Finish(input().name);
  }

 private:
  size_t WholeRecords(std::string_view text) const override {
    return csv::WholeRecords(text, shape_.delimiter, shape_.spaced);
  }

  void SkipLines(int64_t left) {
    while (left > 0) {
      const std::string_view block = PeekBlock();
      if (block.empty()) return;
      Tokenizer tokenizer(block, shape_.delimiter);
      size_t bytes = 0;
      int64_t lines = 0;
      for (int64_t ignored = 0; lines < left && bytes < block.size(); ++lines) {
        if (is_sheet_) tokenizer.ReadRecord(fields_, ignored);
        bytes = is_sheet_ ? tokenizer.position() - block.data() : LineEnd(block, bytes);
      }
      Consume(bytes, lines);
      left -= lines;
    }
  }

  static size_t LineEnd(std::string_view block, size_t from) {
    const size_t end = std::min(block.find_first_of("\r\n", from), block.size() - 1);
    return end + (block.substr(end).starts_with("\r\n") ? 2 : 1);
  }

  /// Excel's `sep=;`.
  bool ReadSeparatorLine(std::string_view sample) {
    if (sample.empty()) return false;
    const size_t end = LineEnd(sample, 0);
    std::string_view text = sample.substr(0, std::min(sample.find_first_of("\r\n"), end));
    if (text.size() > 2 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
    if (text.size() < 5 || !EqualsIgnoreCase(text.substr(0, 4), "sep=") || text[4] == '"' || text[4] == '\0' ||
        text.find_first_not_of(text[4], 4) != std::string_view::npos) {
      return false;
    }
    if (dialect_.delimiter == '\0') {
      shape_.delimiter = dialect_.delimiter = text[4];
      input().Note(Formatted("the line '{}' names the delimiter (option delimiter)", Excerpt(text)));
    }
    Consume(end, 1);
    return true;
  }

  bool LoadBlock() {
    block_ = NextBlock();
    const bool may_have_totals = tidies_ && dialect_.header && dialect_.totals != Totals::kKeep && at_end();
    records_end_ =
        block_.data() + (may_have_totals ? FindTotals(block_, shape_) : std::nullopt).value_or(block_.size());
    return !block_.empty();
  }

  bool HasRecord(const Tokenizer& tokenizer) {
    if (tokenizer.position() < records_end_) return true;
    if (tokenizer.done() || dialect_.totals == Totals::kSkip) return false;
    throw Error(Code::kJob, "the last row looks like a row of totals",
                "leave it out with the source's option totals_row=skip, or keep it with totals_row=keep", {"", line()});
  }

  Problem ReadRecord(Tokenizer& tokenizer) {
    const int64_t first_line = line();
    const Problem problem = tokenizer.ReadRecord(fields_, line());
    if (is_sheet_) line() = first_line + 1;
    is_blank_ = IsNull(fields_[0]) && std::ranges::all_of(fields_, IsNull);
    if (dialect_.null_text.empty()) return problem;
    for (Cell& field : fields_) {
      if (field == dialect_.null_text && IsUnquoted(field, block_)) field = {};
    }
    return problem;
  }

  /// Brings the record to the header's width, if only empty fields make the difference.
  bool FitsHeader() {
    const auto is_empty = [](Cell cell) { return Trim(cell).empty(); };
    if (shape_.margin_fields > 0) [[unlikely]] {
      const auto margin = fields_ | std::views::take(shape_.margin_fields);
      if (!std::ranges::all_of(margin, is_empty)) return false;
      if (fields_.size() > shape_.margin_fields) fields_.erase(fields_.begin(), fields_.begin() + std::ssize(margin));
    }
    const size_t width = shape_.names.size();
    if (fields_.size() == width) return true;
    const bool fits = fields_.size() < width ? is_sheet_
                                             : fields_.size() <= width + shape_.spare_fields &&
                                                   std::ranges::all_of(fields_ | std::views::drop(width), is_empty);
    if (fits) fields_.resize(width);
    return fits;
  }

  bool SkipsBlankRow() const {
    if (dialect_.keeps_blank_rows || !(is_sheet_ || (tidies_ && fields_.size() > 1))) return false;
    if (!is_sheet_) input().Note("rows that hold only delimiters are left out (option blank_rows)");
    return true;
  }

  void CollectRecord(Tokenizer& tokenizer) {
    const char* start = tokenizer.position();
    const int64_t first_line = line();
    const Problem problem = ReadRecord(tokenizer);
    if (is_blank_ && problem == nullptr && SkipsBlankRow()) return;
    const bool is_good = problem == nullptr && FitsHeader();
    if (!is_good && Trim({start, tokenizer.position()}).empty() && fields_.size() == 1) return;
    const size_t row = table_->AddRow(first_line);
    if (!is_good) [[unlikely]] {
      table_->Refuse(
          Trim({start, tokenizer.position()}),
          problem != nullptr ? problem : Formatted("has {} fields, not {}", fields_.size(), shape_.names.size()),
          "check the quotes and the delimiter (options delimiter and skip_header_row_number)");
      fields_.assign(shape_.names.size(), {});
    }
    fields_.emplace_back();  // for columns that this file lacks
    for (size_t column = 0; column < field_of_.size(); ++column) table_->at(column, row) = fields_[field_of_[column]];
    for (const size_t column : with_commas_) {
      Cell& cell = table_->at(column, row);
      if (IsUnquoted(cell, block_)) cell = table_->store().emplace_back(ReplaceAll(cell, ".", ","));
    }
    for (const auto& [column, type] : nested_) {
      Cell& cell = table_->at(column, row);
      if (cell.contains(dialect_.nested_delimiter) && !(cell.starts_with('{') && cell.ends_with('}')))
        cell = table_->store().emplace_back(hive_text::FieldsToJson(cell, *type, dialect_.nested_delimiter));
    }
  }

  Dialect dialect_;
  bool tidies_;
  bool is_sheet_;
  Shape shape_;
  std::unique_ptr<CellTable> table_;
  std::vector<size_t> field_of_;
  std::vector<std::pair<size_t, TypePtr>> nested_;
  std::vector<size_t> with_commas_;  ///< Columns of a sheet whose texts have decimal commas, unlike its number cells.
  std::string_view block_;
  const char* records_end_ = nullptr;  ///< Before a row of totals.
  std::vector<Cell> fields_;
  bool is_blank_ = false;
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput(TextSettings settings, Dialect dialect) {
  return std::make_unique<DialectFormat<Decoder, Dialect>>(std::move(settings), std::move(dialect));
}

}  // namespace culvert::csv
