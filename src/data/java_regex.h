#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/config_node.h"
#include "data/cells.h"

namespace culvert {

/// A regular expression in Java's syntax, over valid UTF-8. For one thread. A search that backtracks beyond all
/// reason throws Code::kData.
class JavaRegex {
 public:
  /// Text with `$1` or `${name}` for groups, and a backslash before a `$` or backslash that stands for itself.
  struct Replacement {
    struct Piece {
      std::string text;
      int group = -1;  ///< Follows the text.
    };
    std::vector<Piece> pieces;
  };

  /// `flags` has i or c for case, n to let `.` match a line break, and m for `^` and `$` at every line.
  /// Throws Code::kData if the pattern or a flag is wrong.
  explicit JavaRegex(std::string_view pattern, std::string_view flags = {});
  JavaRegex(JavaRegex&&) noexcept;
  ~JavaRegex();

  /// Whether all of `text` matches.
  bool Matches(std::string_view text);

  /// Finds the first match at or after a byte offset, and then each further one. `text` must stay alive.
  bool Find(std::string_view text, size_t from = 0);
  bool FindNext();
  /// Of the last match; NULL if the group took no part in it. Throws if the pattern has no such group.
  Cell Group(int64_t group) const;

  Replacement ParseReplacement(std::string_view text) const;
  /// Appends `text` with the first match, or all, replaced.
  void Replace(std::string_view text, const Replacement& replacement, bool first_only, std::string& out);

  /// As Java's String.split: at most `limit` parts, the last holding the rest; for 0, all but empty ones at the end.
  void Split(std::string_view text, size_t limit, std::vector<Cell>& parts);

 private:
  struct Compiled;

  bool Search(size_t from, uint32_t options);
  void CheckGroup(int64_t group) const;

  std::unique_ptr<Compiled> compiled_;
  std::string literal_;  ///< The only text that the pattern matches, if there is such a one.
  std::string_view text_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

/// The pattern that matches just `text`.
std::string QuoteJavaRegex(std::string_view text);

/// Throws a mistake at the node if its text is no such pattern.
void CheckJavaRegex(const ConfigNode& pattern);

}  // namespace culvert
