// Transforms that split text.

#include <ranges>

#include "data/format_column.h"
#include "data/java_regex.h"
#include "transforms/builtin.h"
#include "transforms/reshape.h"

namespace culvert::transforms {
namespace {

constexpr Option kSplitField{.key = "split_field", .help = "The column to split; it stays.", .required = true};
constexpr Option kSeparator{.key = "separator", .help = "A regular expression.", .required = true};
constexpr Option kParts{.key = "output_fields",
                        .type = OptionType::kList,
                        .help = "The new columns; the last gets the rest, and missing parts are NULL.",
                        .required = true};

constexpr Option kWordsField{.key = "source_field", .fallback = "raw_message", .help = "The column to split."};
constexpr Option kWordSeparator{.key = "separator", .fallback = " ", .help = "A regular expression."};
constexpr Option kWords{.key = "fields",
                        .type = OptionType::kList,
                        .help = "The names of the first parts, which are trimmed; missing ones are empty.",
                        .required = true};
constexpr Option kWordsTarget{
    .key = "target_field", .fallback = "__root__", .help = "A map column to hold them, instead of a column for each."};

/// The first `count` parts of each value, as columns. `is_spark` takes them trimmed, and without the rest.
arrow::ArrayVector SplitColumn(const arrow::Array& array, JavaRegex& separator, size_t count, bool is_spark,
                               const ColumnErrors& errors) {
  const TextColumn text = FormatText(array);
  std::vector columns(count, std::vector<Cell>(text.cells.size()));
  std::vector<Cell> parts;
  for (size_t row = 0; row < text.cells.size(); ++row) {
    if (IsNull(text.cells[row])) continue;
    try {
      separator.Split(text.cells[row], is_spark ? 0 : count, parts);
    } catch (const Error& error) {
      errors.Add(row, text.cells[row], std::string("fails: ") + error.what());
    }
    if (is_spark) parts.resize(count, "");
    for (size_t part = 0; part < parts.size(); ++part) {
      const Cell cell = is_spark ? Trim(parts[part]) : parts[part];
      columns[part][row] = cell.empty() ? "" : cell;
    }
  }
  return {std::from_range, columns | std::views::transform([&](const std::vector<Cell>& cells) {
                             return BuildBytes(arrow::utf8(), cells, errors);
                           })};
}

ArrayPtr AsMap(const Strings& keys, const arrow::ArrayVector& values, const TypePtr& type) {
  std::vector<std::vector<Cell>> columns(
      std::from_range, values | std::views::transform([](const ArrayPtr& array) { return CellsOf(*array); }));
  std::vector<int32_t> offsets{0};
  std::vector<Cell> all_keys;
  std::vector<Cell> all_values;
  Validity validity(columns[0].size());
  for (size_t row = 0; row < columns[0].size(); ++row) {
    if (IsNull(columns[0][row])) validity.SetNull(row);
    for (size_t key = 0; key < keys.size() && !IsNull(columns[0][row]); ++key) {
      all_keys.emplace_back(keys[key]);
      all_values.push_back(columns[key][row]);
    }
    offsets.push_back(static_cast<int32_t>(all_keys.size()));
  }
  RowErrors none;
  const ArrayPtr entries = Validity(all_keys.size())
                               .Finish(type->field(0)->type(), {},
                                       {BuildBytes(arrow::utf8(), all_keys, {none, 0})->data(),
                                        BuildBytes(arrow::utf8(), all_values, {none, 0})->data()});
  return validity.Finish(type, {arrow::Buffer::FromVector(std::move(offsets))}, {entries->data()});
}

struct SplitRule {
  ConfigNode field;
  ConfigNode separator;
  Strings names;
  bool is_spark = false;
  std::string map_name;
};

std::unique_ptr<Transform> MakeSplitter(const SplitRule& rule) {
  CheckJavaRegex(rule.separator);
  return MakeTransform([rule](const TableSchema& input) {
    const int column = static_cast<int>(ColumnNamed(input, rule.field));
    const TypePtr map_type = arrow::map(arrow::utf8(), arrow::utf8());
    Layout layout(input);
    if (rule.map_name.empty()) {
      for (const auto& name : rule.names) layout.PutComputed({name, arrow::utf8()});
    } else {
      layout.PutComputed({rule.map_name, map_type});
    }
    return Reshape(std::move(layout), [=, separator = JavaRegex(rule.separator.text)](const TransformCall& call,
                                                                                      Transformed& result) mutable {
      arrow::ArrayVector parts = SplitColumn(*call.batch.rows->column(column), separator, rule.names.size(),
                                             rule.is_spark, {result.errors, column});
      return rule.map_name.empty() ? parts : arrow::ArrayVector{AsMap(rule.names, parts, map_type)};
    });
  });
}

Strings NamesOf(const Options& options, const Option& option) {
  return {std::from_range, ItemsOf(options, option) | std::views::transform(&ConfigNode::text)};
}

std::unique_ptr<Transform> MakeSplit(const Options& options) {
  return MakeSplitter({NodeOf(options, kSplitField), NodeOf(options, kSeparator), NamesOf(options, kParts)});
}

std::unique_ptr<Transform> MakeSplitWords(const Options& options) {
  const auto value = [&](const Option& option) {
    return ConfigNode::String(options.String(option), options.Mistake(option, "").where());
  };
  const std::string target = options.String(kWordsTarget);
  return MakeSplitter({value(kWordsField), value(kWordSeparator), NamesOf(options, kWords), /*is_spark=*/true,
                       target == kWordsTarget.fallback ? "" : target});
}

}  // namespace
}  // namespace culvert::transforms

namespace culvert {

void RegisterSplitTransforms(Registry& registry) {
  using namespace transforms;
  registry.transforms.push_back({.name = "Split",
                                 .summary = "Splits a column into several.",
                                 .example = R"(split_field = name, separator = " ", output_fields = [first, last])",
                                 .options = {kSplitField, kSeparator, kParts},
                                 .make = MakeSplit});
  registry.transforms.push_back({.name = "SplitWords",
                                 .summary = "The Split of SeaTunnel 2.1 on Spark.",
                                 .example = "source_field = name, fields = [first, last]",
                                 .options = {kWordsField, kWordSeparator, kWords, kWordsTarget},
                                 .make = MakeSplitWords});
}

}  // namespace culvert
