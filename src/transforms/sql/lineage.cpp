#include "transforms/sql/lineage.h"

#include <algorithm>
#include <ranges>

#include "transforms/sql/types.h"

namespace culvert::duck {
namespace {

/// Names are in lower case.
struct Traced {
  std::string qualifier;
  std::string name;
  std::optional<Origin> origin;
  bool is_merged = false;  ///< The right one of a USING pair, which only its qualifier reaches.
};

struct Relation {
  std::vector<Traced> columns;
  bool is_open = false;  ///< It has further columns, at unknown places.
};

bool Lists(const Json& names, const std::string& name) {
  return std::ranges::any_of(names, [&](const Json& entry) {
    return Lower(entry.is_string() ? entry.get<std::string>() : TextOf(entry, "key")) == name;
  });
}

class Tracer {
 public:
  Tracer(const Query& query, const std::vector<TableSchema>& inputs) : query_(query), inputs_(inputs) {}

  bool keeps_rows() const { return keeps_rows_; }

  Relation Select(const Json& node) {
    constexpr int kMostSelects = 1000;
    if (TextOf(node, "type") != "SELECT_NODE" || node["group_sets"].size() > 1 || ++selects_ > kMostSelects)
      return Unknown();
    const Relation from = From(node["from_table"]);
    Relation result;
    bool is_shifted = false;  // by unnest, which makes a column of each field of a row
    for (const Json& item : node["select_list"]) {
      bool has_star = false;
      Walk(item, [&](const Json& part) {
        is_shifted |= IsUnnest(part);
        has_star |= TextOf(part, "class") == "STAR";
        return !part.contains("cte_map");
      });
      keeps_rows_ &= !is_shifted;
      const size_t first = result.columns.size();
      if (!has_star) {
        result.columns.push_back(Item(item, from));
      } else if (!Expand(item, from, result)) {
        return Unknown();
      }
      for (size_t i = first; is_shifted && i < result.columns.size(); ++i) result.columns[i].origin.reset();
    }
    return result;
  }

 private:
  Relation Unknown() {
    keeps_rows_ = false;
    return {.is_open = true};
  }

  static Traced Item(const Json& item, const Relation& from) {
    Traced traced{.name = Lower(TextOf(item, "alias"))};
    if (TextOf(item, "class") != "COLUMN_REF") return traced;
    const auto path = item["column_names"].get<Strings>();
    const std::string name = Lower(path.back());
    if (traced.name.empty()) traced.name = name;
    const auto is_meant = [&](const Traced& column) {
      return column.name == name &&
             (path.size() == 1 ? !column.is_merged : path.size() == 2 && column.qualifier == Lower(path[0]));
    };
    if (std::ranges::count_if(from.columns, is_meant) == 1)
      traced.origin = std::ranges::find_if(from.columns, is_meant)->origin;
    return traced;
  }

  static bool Expand(const Json& star, const Relation& from, Relation& result) {
    const std::string qualifier = Lower(TextOf(star, "relation_name"));
    if (TextOf(star, "class") != "STAR" || star.value("columns", false) || Has(star, "expr") || from.is_open ||
        Has(star, "rename_list") || Has(star, "qualified_exclude_list") ||
        !(qualifier.empty() || std::ranges::contains(from.columns, qualifier, &Traced::qualifier)))
      return false;
    for (const Traced& column : from.columns) {
      if ((qualifier.empty() ? column.is_merged : column.qualifier != qualifier) ||
          Lists(star["exclude_list"], column.name))
        continue;
      result.columns.push_back(
          {.name = column.name, .origin = Lists(star["replace_list"], column.name) ? std::nullopt : column.origin});
    }
    return true;
  }

  Relation From(const Json& table) {
    const std::string kind = TextOf(table, "type");
    if (kind == "JOIN") return Joined(table);
    if (Has(table, "column_name_alias") || (kind != "SUBQUERY" && kind != "BASE_TABLE")) return Unknown();
    Relation relation = kind == "SUBQUERY" ? Select(table["subquery"]["node"]) : Named(query_.TargetOf(table));
    const std::string alias = TextOf(table, "alias");
    Strings names;
    for (Traced& column : relation.columns) {
      column.qualifier = Lower(alias.empty() ? TextOf(table, "table_name") : alias);
      if (!column.name.empty()) names.push_back(column.name);
    }
    return UniqueNames(names, /*ignore_case=*/true) == names ? relation : Unknown();
  }

  Relation Named(const Query::Target& target) {
    if (target.definition != nullptr && !Has(*target.definition, "aliases"))
      return Select((*target.definition)["query"]["node"]);
    if (!target.input) return Unknown();
    Relation relation;
    for (const auto& name : UniqueNames(inputs_[*target.input].ColumnNames(), /*ignore_case=*/true))
      relation.columns.push_back({.name = Lower(name), .origin = Origin{*target.input, relation.columns.size()}});
    return relation;
  }

  Relation Joined(const Json& join) {
    const std::string kind = TextOf(join, "join_type");
    Relation left = From(join["left"]);
    if (kind == "SEMI" || kind == "ANTI") return left;
    keeps_rows_ = false;
    Relation right = From(join["right"]);
    if (TextOf(join, "ref_type") == "NATURAL" || (Has(join, "using_columns") && kind != "INNER" && kind != "LEFT"))
      return Unknown();
    for (Traced& column : right.columns) column.is_merged |= Lists(join["using_columns"], column.name);
    left.columns.append_range(right.columns);
    left.is_open |= right.is_open;
    return left;
  }

  const Query& query_;
  const std::vector<TableSchema>& inputs_;
  bool keeps_rows_ = true;
  int selects_ = 0;
};

}  // namespace

Lineage TraceColumns(const Query& query, const std::vector<TableSchema>& inputs, size_t width) {
  Tracer tracer(query, inputs);
  const Relation result = tracer.Select(query.root());
  Lineage lineage{std::vector<std::optional<Origin>>(width), tracer.keeps_rows()};
  if (result.is_open || result.columns.size() != width) return lineage;
  std::ranges::transform(result.columns, lineage.origins.begin(), &Traced::origin);
  return lineage;
}

}  // namespace culvert::duck
