// Reads Zeta's SQL and writes DuckDB's in one pass. FROM is read before the items of SELECT, so types are known.
#pragma once

#include <algorithm>
#include <functional>

#include "base/sql_tokens.h"
#include "transforms/sql/zeta/translate.h"
#include "transforms/sql/zeta/value.h"

namespace culvert::zeta {

class Parser {
 public:
  Parser(const ConfigNode& query, const Tables* tables);

  Translation Run();

 private:
  struct Visible {
    std::string qualifier;
    Value value;
    bool is_merged = false;  ///< Half of a USING pair: only its qualifier reaches it.
  };
  /// What FROM gives.
  struct Source {
    std::string sql;
    std::vector<Visible> columns;
    Strings exploded;  ///< Columns of LATERAL VIEW, which are in the result even if SELECT does not name them.
  };
  /// What a SELECT gives. The names of its values are the columns'.
  struct Result {
    std::string sql;
    Values columns;
  };
  struct Scope {
    std::vector<Visible> columns;
    Values items;  ///< Of SELECT, for the clauses after it.
    Strings used;
  };
  /// Bounds the recursion, and restores the scopes.
  class Level {
   public:
    explicit Level(Parser& parser);
    Level(const Level&) = delete;
    ~Level();

   private:
    Parser& parser_;
    size_t scopes_;
    size_t definitions_;
  };

  // parser.cpp
  const SqlToken& Peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const SqlToken& Next();
  /// Takes the next token if it is one of these words or signs.
  bool Take(std::string_view choices);
  void Expect(std::string_view word_or_sign);
  Error Unexpected(std::string_view wanted) const;
  std::string Name();
  std::optional<std::string> Alias();
  bool StartsQuery() const;
  /// Runs `step`, placing its mistake at `token`.
  Value At(const SqlToken& token, const std::function<Value()>& step) const;
  Value Resolve(const Strings& path);
  void WarnOfKinds(const SqlToken& token, const Value& left, const Value& right) const;

  // expressions.cpp
  Value Expression();
  Values Expressions();
  Value Connected(std::string_view word);
  Value Negation();
  Value Predicate();
  Value Match(const Value& left, const SqlToken& word, bool negated);
  Value Operation(size_t rank);
  Value Signed();
  Value Primary();
  Value Keyword();
  Value Case();
  Value Converted(const Value& value);
  Value Function();
  std::string CallClauses();

  // statements.cpp
  Result Query();
  std::string Definitions();
  Result Term();
  Result Select();
  Values Items(const Strings& exploded);
  Values Star(const std::string& qualifier);
  std::string Ordering(const Values* columns);
  size_t FindFrom() const;
  Source From();
  Source Table();
  Source Relation(const std::string& sql, const Values& columns, const std::string& qualifier);
  bool Join(Source& left);
  std::string Using(std::vector<Visible>& columns, size_t left_size, bool prefers_left);
  void LateralView(Source& source);

  const ConfigNode& query_;
  const Tables* tables_;
  std::vector<SqlToken> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  int relations_ = 0;
  std::vector<Scope> scopes_;
  std::vector<std::pair<std::string, Values>> definitions_;  ///< Of WITH.
};

}  // namespace culvert::zeta
