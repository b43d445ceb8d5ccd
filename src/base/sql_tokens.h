#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/config_node.h"

namespace culvert {

struct SqlToken {
  enum class Kind { kWord, kQuotedName, kString, kNumber, kSign, kComment, kEnd };

  Kind kind = Kind::kEnd;
  std::string_view text;  ///< As written.
  size_t offset = 0;

  /// Whether this is that sign, or that word in any case.
  bool Is(std::string_view word_or_sign) const;
  /// The same for any of several, separated by spaces.
  bool IsAny(std::string_view words_or_signs) const;
  bool is_name() const { return kind == Kind::kWord || kind == Kind::kQuotedName; }
  /// The text without its quotes.
  std::string Value() const;
};

/// Cuts the text of `sql`, which the tokens point into. Names may be in double quotes or backticks. The last token is
/// kEnd. Throws for a quote or comment that is not closed.
std::vector<SqlToken> TokenizeSql(const ConfigNode& sql, bool keep_comments = false);

}  // namespace culvert
