#pragma once

#include <string>
#include <vector>

#include "base/text.h"

namespace culvert::mysql {

/// The bits of sql_mode that matter to reading a statement.
struct SqlMode {
  uint64_t bits = 0;

  bool real_is_float() const { return (bits & 1) != 0; }
  bool has_ansi_quotes() const { return (bits & 4) != 0; }
  bool has_backslash_escapes() const { return (bits & 1 << 20) == 0; }
  bool is_strict() const { return (bits & 3 << 21) != 0; }
};

struct Token {
  enum class Kind { kWord, kQuotedName, kString, kSign, kEnd };

  Kind kind = Kind::kEnd;
  std::string text;  ///< Without quotes and escapes. A number is a word.

  /// Whether it is one of these words or signs, which are in lower case and separated by spaces.
  bool Is(std::string_view any) const;
  bool is_name() const { return kind == Kind::kWord || kind == Kind::kQuotedName; }
};

/// A statement as MySQL's own lexer cuts it, with what versioned comments hold. Mistakes are thrown as Code::kData.
class Tokens {
 public:
  Tokens(std::string_view sql, SqlMode mode);

  bool done() const { return next_ >= tokens_.size(); }
  const Token& Peek(size_t ahead = 0) const;
  Token Take();
  /// Takes the next token if it is any of these.
  bool TakeIf(std::string_view any);
  /// Takes the next tokens if they are all of these, in order.
  bool TakeAll(std::string_view words);
  std::string TakeName();
  /// What stands between the parentheses that come next, if any do.
  std::vector<Token> TakeGroup();
  /// The rest, cut at the commas outside parentheses.
  std::vector<Tokens> SplitAtCommas();
  /// The same for the group that comes next.
  std::vector<Tokens> SplitGroup() { return Tokens(TakeGroup()).SplitAtCommas(); }
  [[noreturn]] void Refuse() const;

 private:
  explicit Tokens(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace culvert::mysql
