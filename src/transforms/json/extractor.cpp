// Mole's json-path-extractor: the record becomes the values at some paths.

#include <algorithm>
#include <ranges>

#include "base/formatted.h"
#include "data/format_column.h"
#include "data/json_rows.h"
#include "transforms/json/json_values.h"
#include "transforms/json/register.h"
#include "transforms/reshape.h"

namespace culvert::transforms {
namespace {

constexpr Option kFields{.key = "fields",
                         .type = OptionType::kTree,
                         .help = "A list of blocks with name, path and optionally type.",
                         .required = true};
constexpr Option kMustExist{.key = "error_on_missing",
                            .type = OptionType::kBoolean,
                            .fallback = "false",
                            .help = "A missing path makes a bad row, and not NULL."};
constexpr Option kName{.key = "name", .help = "The new field.", .required = true};
constexpr Option kPath{.key = "path", .help = "A JSONPath into the record, such as $.user.name.", .required = true};
constexpr Option kType{.key = "type", .type = OptionType::kTree, .help = "By default the values tell it."};

struct Rule {
  std::string name;
  ConfigNode path;
  std::optional<Column> declared;
};

/// Reads one path of whole records.
class Field {
 public:
  Field(const Rule& rule, const TableSchema& input) : path_(PathAt(rule.path)), input_(input) {
    const auto first = path_.FirstName();
    const auto column = std::ranges::find(input.columns, first, &Column::name);
    if (column != input.columns.end()) {
      column_ = column - input.columns.begin();
      path_.DropFirstName();
    }
    // A record of one column of text that the path does not name, such as a socket's, is that text.
    const Column& only = input.columns.front();
    reads_text_ = column_ ? !path_.is_root() && column->type->id() == arrow::Type::STRING
                          : input.columns.size() == 1 && only.type->id() == arrow::Type::STRING && !path_.is_root();
    if (reads_text_ && !column_) column_ = 0;
  }

  /// The input column that is just this field.
  std::optional<size_t> whole_column() const { return path_.is_root() ? column_ : std::nullopt; }

  /// JSON text for each row, or NULL where the path is missing. It lives as long as this field and the batch.
  std::vector<Cell> Read(const Batch& batch, RowErrors& errors) {
    store_.clear();
    documents_ = Documents(batch);
    std::vector<Cell> values = documents_.cells;
    for (size_t row = 0; row < values.size() && !path_.is_root(); ++row) {
      try {
        values[row] = IsNull(values[row]) ? Cell{} : path_.Read(values[row], store_);
      } catch (const Error& error) {
        ColumnErrors{errors, static_cast<int>(column_.value_or(0))}.Add(row, std::exchange(values[row], {}),
                                                                        error.what());
      }
    }
    return values;
  }

 private:
  TextColumn Documents(const Batch& batch) const {
    if (!column_) return FormatJsonRows(input_, *batch.rows);
    const ArrayPtr array = batch.rows->column(*column_);
    return reads_text_ ? FormatText(*array) : FormatJson(*array, input_.columns[*column_].meaning);
  }

  JsonPath path_;
  TableSchema input_;
  std::optional<size_t> column_;
  bool reads_text_ = false;
  TextColumn documents_;
  CellStore store_;
};

std::vector<Field> FieldsOf(const std::vector<Rule>& rules, const TableSchema& input) {
  return {std::from_range, rules | std::views::transform([&](const Rule& rule) { return Field(rule, input); })};
}

class FieldLearner final : public Learner {
 public:
  FieldLearner(const std::vector<Rule>& rules, const TableSchema& input)
      : rules_(rules), fields_(FieldsOf(rules, input)) {}

  bool IsUnknown(size_t field) const { return !rules_[field].declared && !fields_[field].whole_column(); }

  RowErrors Observe(const TransformCall& call) override {
    RowErrors errors;
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (!IsUnknown(i)) continue;
      JsonGuess& guess = guesses_[rules_[i].name];
      for (const Cell value : fields_[i].Read(call.batch, errors)) guess.Observe(value);
    }
    return errors;
  }

  Json Finish(Sight sight) override {
    FoundColumns found{.is_sample = sight == Sight::kSample};
    for (const auto& rule : rules_)
      found.table.columns.push_back(guesses_[rule.name].ToColumn(rule.name, sight, /*from_script=*/false));
    return found;
  }

 private:
  const std::vector<Rule>& rules_;
  std::vector<Field> fields_;
  JsonGuesses guesses_;
};

class Extractor final : public Transform {
 public:
  explicit Extractor(const Options& options) : must_exist_(options.Boolean(kMustExist)) {
    for (const auto& block : ItemsOf(options, kFields)) {
      const Options field = options.Nested(block, {kName, kPath, kType});
      const std::string name = field.String(kName);
      if (std::ranges::contains(rules_, name, &Rule::name))
        throw field.Mistake(kName, Formatted("two fields are called '{}'", name));
      rules_.push_back({name, NodeOf(field, kPath),
                        field.Has(kType) ? std::optional(DeclaredField(name, NodeOf(field, kType))) : std::nullopt});
      PathAt(rules_.back().path);
    }
  }

  std::unique_ptr<Learner> MakeLearner(const TransformSetup& setup) const override {
    auto learner = std::make_unique<FieldLearner>(rules_, setup.input());
    const bool is_needed = std::ranges::any_of(std::views::iota(size_t{0}, rules_.size()),
                                               [&](size_t i) { return learner->IsUnknown(i); });
    return is_needed ? std::move(learner) : nullptr;
  }

  std::unique_ptr<Transformer> Bind(const TransformSetup& setup) const override {
    const TableSchema& input = setup.input();
    std::vector<Field> fields = FieldsOf(rules_, input);
    const FoundColumns found = setup.learned.is_null() ? FoundColumns{} : setup.learned.get<FoundColumns>();
    TableSchema output{.id = input.id, .has_changes = input.has_changes};
    Strings key = input.primary_key;
    for (size_t i = 0; i < rules_.size(); ++i) {
      const auto whole = fields[i].whole_column();
      output.columns.push_back(rules_[i].declared.value_or(
          whole ? input.columns[*whole] : (found.table.columns.empty() ? Column{} : found.table.columns[i])));
      output.columns.back().name = rules_[i].name;
      for (size_t part = 0; whole && part < key.size(); ++part) {
        if (input.primary_key[part] == input.columns[*whole].name) key[part] = rules_[i].name;
      }
    }
    if (std::ranges::all_of(
            key, [&](const std::string& name) { return std::ranges::contains(output.columns, name, &Column::name); }))
      output.primary_key = key;
    return Reshape(Layout::AllComputed(input, output), [this, output, found, fields = std::move(fields)](
                                                           const TransformCall& call, Transformed& result) mutable {
      arrow::ArrayVector arrays;
      for (size_t i = 0; i < fields.size(); ++i)
        arrays.push_back(Extract(rules_[i], fields[i], output.columns[i], found, call.batch, result.errors));
      return arrays;
    });
  }

 private:
  ArrayPtr Extract(const Rule& rule, Field& field, const Column& column, const FoundColumns& found, const Batch& batch,
                   RowErrors& errors) const {
    const auto whole = field.whole_column();
    const bool is_copy = whole && !rule.declared;
    if (is_copy && !must_exist_) return batch.rows->column(*whole);
    const std::vector<Cell> values = field.Read(batch, errors);
    for (size_t row = 0; must_exist_ && row < values.size(); ++row) {
      if (IsNull(values[row]) || (whole && values[row] == "null"))  // in a column, missing and null are one
        errors.push_back({.row = static_cast<int64_t>(row),
                          .reason = "there is nothing at " + rule.path.text,
                          .hint = "error_on_missing: false gives NULL instead"});
    }
    if (is_copy) return batch.rows->column(*whole);
    RowErrors unfit;
    const ColumnErrors to{unfit, 0, rule.declared ? "" : "give the field a type that holds all its values"};
    ArrayPtr array = rule.declared ? ParseJsonValues(column, values, to) : ParseFoundValues(column, values, to);
    if (!rule.declared) found.ThrowIfOutgrown(!unfit.empty(), rule.name);
    BlameRows(unfit, rule.name, errors);
    return array;
  }

  std::vector<Rule> rules_;
  bool must_exist_;
};

}  // namespace

Plugin<Transform> ExtractorPlugin() {
  return {.name = "json-path-extractor",
          .summary = "Makes each record the values at some JSONPaths into it.",
          .example = R"(fields = [{ name = city, path = "$.user.address.city" }])",
          .options = {kFields, kMustExist},
          .make = [](const Options& options) { return std::make_unique<Extractor>(options); }};
}

}  // namespace culvert::transforms
