#include <algorithm>
#include <format>

#include "base/log.h"
#include "data/parse_column.h"
#include "formats/csv/csv.h"
#include "formats/csv/tokenizer.h"
#include "formats/text_decoder.h"

namespace culvert::csv {
namespace {

char DetectDelimiter(std::string_view text) {
  constexpr std::string_view kCandidates = ",;\t|";
  std::array<int, kCandidates.size()> counts{};
  bool quoted = false;
  for (const char c : text.substr(std::min(text.find_first_not_of("\r\n"), text.size()))) {
    quoted ^= c == '"';
    if (!quoted && (c == '\n' || c == '\r')) break;
    if (const size_t index = kCandidates.find(c); !quoted && index != std::string_view::npos) ++counts[index];
  }
  return kCandidates[std::ranges::max_element(counts) - counts.begin()];
}

/// Header fields as column names: trimmed, never empty and never repeated.
Strings ToNames(const std::vector<Cell>& fields) {
  Strings names;
  for (const Cell field : fields) {
    const std::string base =
        Trim(field).empty() ? std::format("column_{}", names.size() + 1) : std::string(Trim(field));
    std::string name = base;
    for (int copy = 2; std::ranges::contains(names, name); ++copy) name = std::format("{}_{}", base, copy);
    names.push_back(std::move(name));
  }
  return names;
}

bool IsBlank(const std::vector<Cell>& fields) { return fields.size() == 1 && Trim(fields[0]).empty(); }

class Decoder final : public TextDecoder {
 public:
  /// Without a header, the fields are called `declared_names` if there are any.
  Decoder(const RunContext& context, const Path& path, Dialect dialect, Strings declared_names)
      : TextDecoder(context, path), dialect_(std::move(dialect)), names_(std::move(declared_names)) {
    ReadHeader();
  }

  const Strings& names() const { return names_; }

  void Want(const FileLayout& layout, const TableSchema& wanted) {
    layout_ = &layout;
    wanted_ = &wanted;
    schema_ = wanted.ToArrow();
    for (const auto& column : wanted.columns)
      field_of_.push_back(std::ranges::find(names_, column.name) - names_.begin());
    cells_.resize(field_of_.size());
  }

  void Observe(ColumnGuesses& guesses) override {
    std::vector<size_t> guess_of;
    guess_of.reserve(names_.size());
    for (const auto& name : names_) guess_of.push_back(guesses.IndexOf(name));
    for (auto block = NextBlock(); !block.empty(); block = NextBlock()) {
      for (Tokenizer tokenizer(block, dialect_.delimiter); !tokenizer.done();) {
        if (ReadRecord(tokenizer) != nullptr || fields_.size() != names_.size()) continue;
        for (size_t i = 0; i < fields_.size(); ++i) guesses[guess_of[i]].ObserveText(fields_[i]);
      }
    }
  }

  std::optional<CheckedBatch> Next() override {
    const std::string_view block = NextBlock();
    if (block.empty()) return std::nullopt;
    CheckedBatch result{.batch = {.file = name()}};
    Tokenizer tokenizer(block, dialect_.delimiter);
    result.batch.lines.reserve(capacity_);
    while (!tokenizer.done()) CollectRecord(tokenizer, result);
    result.batch.rows = arrow::RecordBatch::Make(schema_, std::ssize(result.batch.lines), ParseColumns(result));
    return result;
  }

 private:
  size_t WholeRecords(std::string_view text) const override { return csv::WholeRecords(text, dialect_.delimiter); }

  void ReadHeader() {
    const bool detect = dialect_.delimiter == '\0';
    if (detect) dialect_.delimiter = ',';
    for (int64_t left = dialect_.skip_lines; left > 0;) {
      StartAtTop();
      const std::string_view block = NextBlock();
      if (block.empty()) return;
      size_t bytes = 0;
      int64_t lines = 0;
      for (; lines < left && bytes < block.size(); ++lines)
        bytes = std::min(block.find('\n', bytes), block.size() - 1) + 1;
      SkipHeader(static_cast<int64_t>(bytes), lines);
      left -= lines;
    }
    StartAtTop();
    const std::string_view block = NextBlock();
    if (detect) dialect_.delimiter = DetectDelimiter(block);
    if (block.empty() || (!dialect_.header && !names_.empty())) return;
    Tokenizer tokenizer(block, dialect_.delimiter);
    int64_t lines = 0;
    Problem problem = tokenizer.ReadRecord(fields_, lines);
    while (IsBlank(fields_) && !tokenizer.done()) problem = tokenizer.ReadRecord(fields_, lines);
    if (!dialect_.header) {
      names_ = ToNames(std::vector<Cell>(fields_.size()));
      return;
    }
    if (!std::ranges::all_of(fields_, IsUtf8)) problem = "is not UTF-8 text";
    if (problem != nullptr) throw Error(Code::kJob, std::format("the header {}", problem), "", {name(), line()});
    names_ = ToNames(fields_);
    SkipHeader(tokenizer.position() - block.data(), lines);
  }

  Problem ReadRecord(Tokenizer& tokenizer) {
    const char* start = tokenizer.position();
    const Problem problem = tokenizer.ReadRecord(fields_, line());
    if (dialect_.null_text.empty()) return problem;
    for (Cell& field : fields_) {
      if (field == dialect_.null_text && (field.data() == start || field.data()[-1] != '"')) field = {};
    }
    return problem;
  }

  void CollectRecord(Tokenizer& tokenizer, CheckedBatch& result) {
    const char* start = tokenizer.position();
    const int64_t first_line = line();
    const Problem problem = ReadRecord(tokenizer);
    if (problem != nullptr || fields_.size() != names_.size()) [[unlikely]] {
      if (problem == nullptr && IsBlank(fields_)) return;
      result.errors.push_back(
          {.row = std::ssize(result.batch.lines),
           .value = std::string(Trim({start, tokenizer.position()})),
           .reason = problem != nullptr ? problem : std::format("has {} fields, not {}", fields_.size(), names_.size()),
           .hint = "check the quotes and the delimiter (options delimiter and skip_header_row_number)"});
      fields_.assign(names_.size(), {});
    }
    fields_.emplace_back();  // for columns that this file lacks
    const size_t row = result.batch.lines.size();
    if (row == capacity_) {
      capacity_ = 2 * capacity_ + 16;
      for (auto& column : cells_) column.resize(capacity_);
    }
    for (size_t column = 0; column < cells_.size(); ++column) cells_[column][row] = fields_[field_of_[column]];
    result.batch.lines.push_back(first_line);
  }

  arrow::ArrayVector ParseColumns(CheckedBatch& result) const {
    arrow::ArrayVector arrays;
    for (size_t i = 0; i < cells_.size(); ++i) {
      const Column& column = wanted_->columns[i];
      const bool is_text = column.type->id() == arrow::Type::STRING;
      const bool guessed = !is_text && std::ranges::contains(layout_->guessed, column.name);
      const size_t errors_before = result.errors.size();
      arrays.push_back(ParseColumn(column, Cells(cells_[i]).first(result.batch.lines.size()),
                                   {ParseRules::Syntax::kCsv, guessed},
                                   {result.errors, static_cast<int>(i), is_text ? "convert the file to UTF-8" : ""}));
      if (guessed && result.errors.size() > errors_before) {
        throw Outgrown({name(), result.batch.lines[result.errors[errors_before].row]}, column.name);
      }
    }
    return arrays;
  }

  Dialect dialect_;
  Strings names_;
  const FileLayout* layout_ = nullptr;
  const TableSchema* wanted_ = nullptr;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<size_t> field_of_;
  std::vector<Cell> fields_;
  std::vector<std::vector<Cell>> cells_;  ///< By column, each with room for `capacity_` rows.
  size_t capacity_ = 0;
};

class Input final : public InputFormat {
 public:
  explicit Input(Dialect dialect) : dialect_(std::move(dialect)) {}

  FileLayout Describe(const RunContext& context, const std::vector<Path>& files,
                      const LayoutRequest& request) const override {
    const Strings declared = request.declared ? request.declared->ColumnNames() : Strings{};
    const auto open = [&](const Path& file) { return std::make_unique<Decoder>(context, file, dialect_, declared); };
    ColumnGuesses guesses;
    for (const auto& file : files) {
      const Strings names = open(file)->names();
      for (const auto& name : names) guesses.IndexOf(name);
      const auto unnamed = std::ranges::count_if(names, [](const auto& name) { return name.starts_with("column_"); });
      if (dialect_.header && file == files.front() && unnamed * 2 > std::ssize(names)) {
        LogWarning("the first line of {} names few columns; if it is a title, set skip_header_row_number",
                   file.string());
      }
      for (const auto& name : declared) {
        if (std::ranges::contains(names, name)) continue;
        throw Error(Code::kJob, std::format("the header has no column '{}'", name), DidYouMean(name, names), {file});
      }
    }
    LayoutRequest settled = request;
    if (request.text_is_enough) settled.wanted = [](const std::string& name) { return Column{name, arrow::utf8()}; };
    return GuessLayout(context, files, settled, std::move(guesses), /*needs_scan=*/false, open);
  }

  std::unique_ptr<FileDecoder> Open(const RunContext& context, const Path& file, const FileLayout& layout,
                                    const TableSchema& wanted) const override {
    auto decoder = std::make_unique<Decoder>(context, file, dialect_, layout.table.ColumnNames());
    decoder->Want(layout, wanted);
    return decoder;
  }

 private:
  Dialect dialect_;
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput(Dialect dialect) { return std::make_unique<Input>(std::move(dialect)); }

}  // namespace culvert::csv
