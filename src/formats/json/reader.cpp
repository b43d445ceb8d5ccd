#include <algorithm>
#include <format>

#include "data/json_splitter.h"
#include "data/parse_column.h"
#include "formats/json/json_lines.h"
#include "formats/text_decoder.h"

namespace culvert::json_lines {
namespace {

constexpr size_t kMaxColumns = 10'000;

class Decoder final : public TextDecoder {
 public:
  using TextDecoder::TextDecoder;

  void Want(const FileLayout& layout, const TableSchema& wanted) {
    layout_ = &layout;
    wanted_ = &wanted;
    schema_ = wanted.ToArrow();
    const Strings names = wanted.ColumnNames();
    for (const auto& column : layout.table.columns) {
      const size_t index = std::ranges::find(names, column.name) - names.begin();
      slots_.push_back({.column = index < names.size() ? std::optional(index) : std::nullopt,
                        .guessed = std::ranges::contains(layout.guessed, column.name),
                        .keeps_raw = column.meaning == Meaning::kJson,
                        .is_text = column.type->id() == arrow::Type::STRING});
    }
    cells_.resize(names.size());
  }

  void Observe(ColumnGuesses& guesses) override {
    for (auto block = NextBlock(); !block.empty(); block = NextBlock()) {
      store_.clear();
      for (const auto text : std::views::split(block, '\n')) {
        if (splitter_.Split(std::string_view(text), store_) != nullptr || !splitter_.is_object()) continue;
        for (const auto& member : splitter_.members()) {
          const size_t index = guesses.IndexOf(member.key);
          if (!IsNull(member.text)) guesses[index].ObserveJson(member.raw);
        }
        if (guesses.names().size() > kMaxColumns) {
          throw Error(Code::kJob, "these objects have more than 10,000 different keys", "declare a schema", {name()});
        }
      }
    }
  }

  std::optional<CheckedBatch> Next() override {
    std::string_view block = NextBlock();
    if (block.empty()) return std::nullopt;
    if (block.ends_with('\n')) block.remove_suffix(1);
    CheckedBatch result{.batch = {.file = name()}};
    store_.clear();
    for (auto& column : cells_) column.clear();
    for (const auto text : std::views::split(block, '\n')) {
      if (!Trim(std::string_view(text)).empty()) CollectRecord(Trim(std::string_view(text)), result);
      ++line();
    }
    arrow::ArrayVector arrays;
    for (size_t i = 0; i < cells_.size(); ++i) {
      const Column& column = wanted_->columns[i];
      const bool guessed = std::ranges::contains(layout_->guessed, column.name);
      const size_t errors_before = result.errors.size();
      arrays.push_back(
          ParseColumn(column, cells_[i], {ParseRules::Syntax::kJson, guessed}, {result.errors, static_cast<int>(i)}));
      if (guessed && result.errors.size() > errors_before) {
        throw Outgrown({name(), result.batch.lines[result.errors[errors_before].row]}, column.name);
      }
    }
    result.batch.rows = arrow::RecordBatch::Make(schema_, std::ssize(result.batch.lines), std::move(arrays));
    return result;
  }

 private:
  /// What becomes of the values of one column of the layout.
  struct Slot {
    std::optional<size_t> column;  ///< In the output; nothing if it is not wanted.
    bool guessed;
    bool keeps_raw;
    bool is_text;
    int64_t last_line = 0;
  };

  size_t WholeRecords(std::string_view text) const override { return text.rfind('\n') + 1; }

  std::optional<size_t> SlotOf(std::string_view key, size_t position) const {
    const auto& columns = layout_->table.columns;
    if (position < columns.size() && columns[position].name == key) return position;
    const auto slot = layout_->table.Find(key);
    if (layout_->is_sampled && (!slot || columns[*slot].name != key)) throw Outgrown({name()}, key);
    return slot;
  }

  Problem StoreMembers() {
    const auto members = splitter_.members();
    if (!splitter_.is_object() && (!layout_->is_declared || members.size() != slots_.size()))
      return "is not a JSON object";
    for (size_t position = 0; position < members.size(); ++position) {
      const auto& member = members[position];
      const auto index = splitter_.is_object() ? SlotOf(member.key, position) : position;
      if (!index) continue;
      Slot& slot = slots_[*index];
      if (std::exchange(slot.last_line, line()) == line()) return "has the same key twice";
      if (!slot.column || IsNull(member.text)) continue;
      if (slot.guessed && !slot.keeps_raw && member.is_string() != slot.is_text)
        throw Outgrown({name(), line()}, member.key);
      cells_[*slot.column].back() = slot.keeps_raw ? member.raw : member.text;
    }
    return nullptr;
  }

  void CollectRecord(std::string_view text, CheckedBatch& result) {
    for (auto& column : cells_) column.emplace_back();
    Problem problem = splitter_.Split(text, store_);
    if (problem == nullptr) problem = StoreMembers();
    if (problem != nullptr) {
      result.errors.push_back({.row = std::ssize(result.batch.lines),
                               .value = std::string(text),
                               .reason = problem,
                               .hint = "JSON Lines has one whole object on each line"});
    }
    result.batch.lines.push_back(line());
  }

  const FileLayout* layout_ = nullptr;
  const TableSchema* wanted_ = nullptr;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<Slot> slots_;
  JsonSplitter splitter_;
  CellStore store_;
  std::vector<std::vector<Cell>> cells_;
};

class Input final : public InputFormat {
 public:
  FileLayout Describe(const RunContext& context, const std::vector<Path>& files,
                      const LayoutRequest& request) const override {
    FileLayout layout = GuessLayout(context, files, request, {}, /*needs_scan=*/true,
                                    [&](const Path& file) { return std::make_unique<Decoder>(context, file); });
    if (files.empty() || !layout.table.columns.empty()) return layout;
    throw Error(Code::kJob, "no line of this file is a JSON object",
                "JSON Lines has one whole object on each line; `jq -c '.[]'` makes that of an array", {files[0], 1});
  }

  std::unique_ptr<FileDecoder> Open(const RunContext& context, const Path& file, const FileLayout& layout,
                                    const TableSchema& wanted) const override {
    auto decoder = std::make_unique<Decoder>(context, file);
    decoder->Want(layout, wanted);
    return decoder;
  }
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput() { return std::make_unique<Input>(); }

}  // namespace culvert::json_lines
