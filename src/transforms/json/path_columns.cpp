// SeaTunnel's JsonPath: adds columns of declared types.

#include <algorithm>
#include <ranges>

#include "api/declared_schema.h"
#include "base/formatted.h"
#include "data/format_column.h"
#include "formats/json/loose_json.h"
#include "transforms/json/json_values.h"
#include "transforms/json/register.h"
#include "transforms/reshape.h"

namespace culvert::transforms {
namespace {

constexpr Option kColumns{.key = "columns",
                          .type = OptionType::kTree,
                          .help =
                              "A list of blocks with src_field, path, dest_field, and optionally dest_type and "
                              "column_error_handle_way: SKIP for NULL, SKIP_ROW or FAIL.",
                          .required = true};
constexpr Option kRowWay{.key = "row_error_handle_way",
                         .fallback = "FAIL",
                         .help = "For a row where a path is missing or the text is not JSON.",
                         .choices = "FAIL,SKIP"};
constexpr Option kSource{
    .key = "src_field", .help = "A column of text, bytes, arrays, maps or rows.", .required = true};
constexpr Option kPath{.key = "path", .help = "A JSONPath, such as $.user.name.", .required = true};
constexpr Option kTarget{.key = "dest_field", .help = "The new column.", .required = true};
constexpr Option kTargetType{.key = "dest_type", .type = OptionType::kTree, .help = "Its type; by default string."};
constexpr Option kColumnWay{.key = "column_error_handle_way", .choices = "FAIL,SKIP,SKIP_ROW"};

struct Rule {
  ConfigNode source;
  ConfigNode path;
  Column target;
  std::string on_missing;
};

/// SeaTunnel shows a row to the path as an array of its fields.
TextColumn FieldsAsArrays(const arrow::StructArray& rows) {
  const std::vector<TextColumn> fields(
      std::from_range, rows.fields() | std::views::transform([](const ArrayPtr& field) { return FormatJson(*field); }));
  TextColumnBuilder builder;
  for (int64_t row = 0; row < rows.length(); ++row) {
    builder.text() += "[" + Join(fields, ",", [&](const TextColumn& field) { return field.cells[row]; }) + "]";
    builder.EndValue();
  }
  return builder.Finish(&rows);
}

class PathColumn {
 public:
  PathColumn(Rule rule, const TableSchema& input)
      : rule_(std::move(rule)), path_(PathAt(rule_.path)), source_(static_cast<int>(ColumnNamed(input, rule_.source))) {
    const Column& column = input.columns[source_];
    if (!arrow::is_binary_like(column.type->id()) && !arrow::is_nested(column.type->id()))
      throw rule_.source.Mistake(Formatted("'{}' is {}, and holds no JSON", column.name, TypeName(column)),
                                 std::string(kSource.help));
  }

  ArrayPtr Compute(const Batch& batch, Transformed& result) const {
    const ArrayPtr source = batch.rows->column(source_);
    TextColumn text = Documents(*source);
    CellStore store;
    for (size_t row = 0; row < text.cells.size(); ++row) {
      const Cell document = text.cells[row];
      if (IsNull(document)) continue;
      std::string problem;
      text.cells[row] = Read(document, store, problem);
      if (!IsNull(text.cells[row]) || rule_.on_missing == "SKIP") continue;
      if (rule_.on_missing == "SKIP_ROW") {
        result.dropped.push_back(row);
      } else {
        ColumnErrors{result.errors, source_, "column_error_handle_way = SKIP gives NULL instead"}.Add(
            row, document, problem.empty() ? "has nothing at " + rule_.path.text : problem);
      }
    }
    RowErrors errors;
    ArrayPtr array = ParseJsonValues(rule_.target, text.cells, {errors, 0});
    BlameRows(errors, rule_.target.name, result.errors);
    return array;
  }

 private:
  TextColumn Documents(const arrow::Array& source) const {
    if (arrow::is_binary_like(source.type_id())) return {CellsOf(source)};
    const bool by_position = source.type_id() == arrow::Type::STRUCT && path_.StartsWithIndex();
    return by_position ? FieldsAsArrays(As<arrow::StructArray>(source)) : FormatText(source);
  }

  Cell Read(Cell document, CellStore& store, std::string& problem, bool may_repair = true) const {
    try {
      return path_.Read(document, store);
    } catch (const Error& error) {
      auto repaired = may_repair ? RepairJson(document) : std::nullopt;
      if (repaired) return Read(store.emplace_back(std::move(*repaired)), store, problem, /*may_repair=*/false);
      problem = error.what();
      return {};
    }
  }

  Rule rule_;
  JsonPath path_;
  int source_;
};

std::unique_ptr<Transform> Make(const Options& options) {
  std::vector<Rule> rules;
  for (const auto& block : ItemsOf(options, kColumns)) {
    const Options column = options.Nested(block, {kSource, kPath, kTarget, kTargetType, kColumnWay});
    const TypePtr type = column.Has(kTargetType) ? ParseDeclaredType(NodeOf(column, kTargetType)) : arrow::utf8();
    const std::string row_way = options.String(kRowWay) == "SKIP" ? "SKIP_ROW" : "FAIL";
    rules.push_back({NodeOf(column, kSource), NodeOf(column, kPath), Column{column.String(kTarget), type},
                     column.Has(kColumnWay) ? column.String(kColumnWay) : row_way});
    PathAt(rules.back().path);
  }
  return MakeTransform([rules](const TableSchema& input) {
    Layout layout(input);
    std::vector<PathColumn> columns;
    for (const auto& rule : rules) {
      columns.emplace_back(rule, input);
      layout.PutComputed(rule.target);
    }
    return Reshape(std::move(layout), [columns = std::move(columns)](const TransformCall& call, Transformed& result) {
      return arrow::ArrayVector(std::from_range, columns | std::views::transform([&](const PathColumn& column) {
                                                   return column.Compute(call.batch, result);
                                                 }));
    });
  });
}

}  // namespace

Plugin<Transform> JsonPathPlugin() {
  return {
      .name = "JsonPath",
      .summary = "Adds columns with values from inside a JSON or nested column.",
      .example = R"(columns = [{ src_field = body, path = "$.user.id", dest_field = user_id, dest_type = bigint }])",
      .options = {kColumns, kRowWay},
      .make = Make};
}

}  // namespace culvert::transforms
