// Transforms that replace text.

#include <algorithm>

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

}  // namespace
}  // namespace culvert::transforms

namespace culvert {

void RegisterReplaceTransforms(Registry& registry) {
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
}

}  // namespace culvert
