#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culvert {

using Strings = std::vector<std::string>;

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

/// Case changes and comparisons here are for ASCII letters only.
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);

std::string_view Trim(std::string_view text);
/// The trimmed pieces between separators; none for empty text.
Strings SplitTrimmed(std::string_view text, char separator);
std::string Join(const Strings& parts, std::string_view separator);
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);
/// `text` between two `quote` characters, with those inside it doubled.
std::string QuoteDoubling(std::string_view text, char quote);
void AppendHex(std::string_view bytes, std::string& out);
/// The value of a hexadecimal digit, or -1.
int HexValue(char digit);

template <typename Range, typename Render>
std::string Join(const Range& items, std::string_view separator, const Render& render) {
  Strings parts;
  for (const auto& item : items) parts.emplace_back(std::invoke(render, item));
  return Join(parts, separator);
}

std::optional<int64_t> ToInteger(std::string_view text);
bool IsUtf8(std::string_view text);
/// The number of characters in UTF-8 text.
size_t CountCharacters(std::string_view text);
/// The start of `text`, short and printable enough for a message.
std::string Excerpt(std::string_view text, size_t max_bytes = 80);

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
bool MatchesWildcard(std::string_view pattern, std::string_view text);

/// "did you mean 'x'?" for the candidate nearest to `name`, or `otherwise` if none is near.
std::string DidYouMean(std::string_view name, const Strings& candidates, std::string otherwise = {});

/// Replaces each `${name}` and `${name:fallback}` by what `lookup` gives, and leaves those for which it gives nothing.
using ReferenceLookup =
    std::function<std::optional<std::string>(const std::string& name, const std::optional<std::string>& fallback)>;
std::string ExpandReferences(std::string_view text, const ReferenceLookup& lookup);

/// Sixteen hexadecimal digits that depend on `text` alone, in every release. Not for security.
std::string StableHash(std::string_view text);
/// Sixteen random hexadecimal digits.
std::string RandomId();
/// 1234567 as "1,234,567".
std::string WithThousands(int64_t number);

}  // namespace culvert
