// Transforms that replace and split text.

#include <algorithm>
#include <format>
#include <ranges>

#include "data/java_regex.h"
#include "data/parse_column.h"
#include "transforms/builtin.h"
#include "transforms/reshape.h"
#include "transforms/text_mapping.h"

namespace culvert::transforms {
namespace {

constexpr Option kReplaceField{.key = "replace_field", .help = "The column to change.", .required = true};
constexpr Option kSought{.key = "pattern", .help = "The text to find.", .required = true};
constexpr Option kPutInPlace{
    .key = "replacement", .help = "What takes its place; after a regular expression, $1 is a group.", .required = true};
constexpr Option kIsRegex{.key = "is_regex",
                          .type = OptionType::kBoolean,
                          .fallback = "false",
                          .help = "The pattern is a regular expression in Java's syntax."};
constexpr Option kFirstOnly{.key = "replace_first",
                            .type = OptionType::kBoolean,
                            .fallback = "false",
                            .help = "Replace only a regular expression's first match."};

constexpr Option kValueField{.key = "field", .help = "The column to change.", .required = true};
constexpr Option kValueMappings{
    .key = "mappings", .type = OptionType::kMap, .help = "For each whole value to replace, the new one."};
constexpr Option kValuePattern{.key = "pattern", .help = "Instead, a regular expression whose matches are replaced."};
constexpr Option kValueReplacement{.key = "replacement", .help = "What takes their place; $1 is a group."};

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

std::unique_ptr<Transform> ReplaceMatches(const ConfigNode& field, const ConfigNode& pattern,
                                          const ConfigNode& replacement, bool first_only) {
  CheckJavaRegex(pattern);
  try {
    JavaRegex(pattern.text).ParseReplacement(replacement.text);
  } catch (const Error& error) {
    throw replacement.Mistake(error.what(), error.hint());
  }
  return MakeTransform([=](const TableSchema& input) {
    const int column = static_cast<int>(ColumnNamed(input, field));
    Layout layout(input);
    layout.PutComputed(TextLike(input.columns[column]));
    JavaRegex regex(pattern.text);
    JavaRegex::Replacement pieces = regex.ParseReplacement(replacement.text);
    return Reshape(std::move(layout), [column, first_only, regex = std::move(regex), pieces = std::move(pieces)](
                                          const TransformCall& call, Transformed& result) mutable {
      return arrow::ArrayVector{
          MapText(*call.batch.rows->column(column), {result.errors, column},
                  [&](Cell text, std::string& out) { regex.Replace(text, pieces, first_only, out); })};
    });
  });
}

std::unique_ptr<Transform> MakeReplace(const Options& options) {
  ConfigNode pattern = NodeOf(options, kSought);
  ConfigNode replacement = NodeOf(options, kPutInPlace);
  const bool is_regex = options.Boolean(kIsRegex);
  if (!is_regex) {
    pattern.text = QuoteJavaRegex(pattern.text);
    replacement.text = ReplaceAll(ReplaceAll(replacement.text, "\\", "\\\\"), "$", "\\$");
  }
  return ReplaceMatches(NodeOf(options, kReplaceField), pattern, replacement, is_regex && options.Boolean(kFirstOnly));
}

/// The column keeps its type if every new value has it, and else becomes text.
std::unique_ptr<Transformer> BindValueMap(const TableSchema& input, const ConfigNode& field,
                                          const std::vector<ConfigNode>& pairs) {
  const int index = static_cast<int>(ColumnNamed(input, field));
  const Column& source = input.columns[index];
  const ParseRules rules{ParseRules::Syntax::kCsv};
  const auto normalised = [&](const std::string& text) -> std::optional<std::string> {
    RowErrors errors;
    const Cell cell = text;
    const ArrayPtr value = ParseColumn(source, {&cell, 1}, rules, {errors, 0});
    return errors.empty() && value->IsValid(0) ? std::optional(std::string(FormatText(*value).cells[0])) : std::nullopt;
  };
  const auto has_type = [&](const ConfigNode& value) { return value.is_null() || normalised(value.ToText()); };
  const bool is_quoted = std::ranges::contains(pairs, ConfigNode::Kind::kString, &ConfigNode::kind);
  const bool keeps_type = std::ranges::all_of(pairs, has_type) && (!is_quoted || arrow::is_temporal(source.type->id()));
  Column column = TextLike(source);
  if (keeps_type) column.type = source.type;
  column.nullable |= std::ranges::any_of(pairs, &ConfigNode::is_null);
  std::map<std::string, std::optional<std::string>, std::less<>> replacements;
  for (const auto& pair : pairs)
    replacements[normalised(pair.key).value_or(pair.key)] =
        pair.is_null() ? std::nullopt : std::optional(pair.ToText());
  Layout layout(input);
  layout.PutComputed(column);
  return Reshape(std::move(layout), [=](const TransformCall& call, Transformed& result) {
    TextColumn text = FormatText(*call.batch.rows->column(index));
    for (Cell& cell : text.cells) {
      const auto found = IsNull(cell) ? replacements.end() : replacements.find(cell);
      if (found == replacements.end()) continue;
      const std::optional<std::string>& replacement = found->second;
      cell = replacement ? Cell(*replacement) : Cell{};
    }
    return arrow::ArrayVector{ParseColumn(column, text.cells, rules, {result.errors, index})};
  });
}

std::unique_ptr<Transform> MakeValueReplacer(const Options& options) {
  RequireOneOf(options, kValueMappings, kValuePattern);
  const ConfigNode field = NodeOf(options, kValueField);
  if (options.Has(kValuePattern))
    return ReplaceMatches(field, NodeOf(options, kValuePattern), NodeOf(options, kValueReplacement),
                          /*first_only=*/false);
  return MakeTransform([field, pairs = NodeOf(options, kValueMappings).children](const TableSchema& input) {
    return BindValueMap(input, field, pairs);
  });
}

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

void RegisterTextTransforms(Registry& registry) {
  using namespace transforms;
  registry.transforms.push_back({.name = "Replace",
                                 .summary = "Replaces text inside a column's values.",
                                 .example = R"(replace_field = name, pattern = " ", replacement = "_")",
                                 .options = {kReplaceField, kSought, kPutInPlace, kIsRegex, kFirstOnly},
                                 .make = MakeReplace});
  registry.transforms.push_back(
      {.name = "value-replacer",
       .summary = "Replaces whole values of a column, or the matches of a regular expression.",
       .example = "field = status, mappings { P = paid, C = cancelled }",
       .options = {kValueField, kValueMappings, kValuePattern, kValueReplacement},
       .make = MakeValueReplacer});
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
