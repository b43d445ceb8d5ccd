#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/config_node.h"
#include "base/json.h"
#include "base/sql_tokens.h"
#include "base/text.h"

namespace culvert::duck {

/// One SELECT in standard SQL, as DuckDB parsed it, and the tables that it reads.
class Query {
 public:
  /// What a table's name in the tree stands for: neither, inside a recursive WITH.
  struct Target {
    std::optional<size_t> input;
    const Json* definition = nullptr;  ///< An entry of WITH.
  };

  /// Throws, at the job file's line, for anything but one SELECT of known functions.
  explicit Query(ConfigNode sql);
  Query(const Query&) = delete;

  const Json& root() const { return tree_["statements"][0]["node"]; }
  const std::vector<SqlToken>& tokens() const { return tokens_; }
  /// The names of its inputs, as first written.
  const Strings& tables() const { return tables_; }
  const Target& TargetOf(const Json& table) const { return targets_.at(&table); }
  /// How often a node of the tree reads an input, also through WITH: 0, 1, or 2 for more.
  int Reads(const Json& node, size_t input) const;
  /// The token at which a table's name starts.
  size_t TokenOf(const Json& table) const;

  /// Every name that could be a column's, or nothing if the query takes columns without naming them.
  std::optional<Strings> NamedColumns() const;

  /// The SQL, line for line, with `relations` for its inputs and each insertion after the token of that number.
  std::string Text(const Strings& relations, const std::map<size_t, std::string>& insertions = {}) const;

  /// An error about that text, moved to its line of the job file.
  Error Placed(const Error& error) const;
  Location PlaceOf(const Json& node) const;

 private:
  using Scope = std::map<std::string, const Json*>;
  using Counts = std::map<size_t, int>;

  Counts Resolve(const Json& node, Scope& scope);
  Counts ResolveTable(const Json& table, const Scope& scope);

  ConfigNode sql_;
  std::vector<SqlToken> tokens_;
  Json tree_;
  Strings tables_;
  std::map<const Json*, Target> targets_;
  std::map<const Json*, Counts> reads_;
};

/// A member of a node of the tree: its text, or whether it is there and neither null nor empty.
std::string TextOf(const Json& node, const char* key);
bool Has(const Json& node, const char* key);

/// Calls `visit` for each object in a part of the tree, and looks inside those for which it returns true.
void Walk(const Json& node, const std::function<bool(const Json&)>& visit);

/// Throws unless DuckDB has a function of that name, which is in lower case.
void RequireFunction(const std::string& name, const Location& where = {});
bool IsAggregate(const Json& node);
bool IsUnnest(const Json& node);

}  // namespace culvert::duck
