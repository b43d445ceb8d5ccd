#include "base/sql_tokens.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/typography.h"

namespace culvert {
namespace {

using Kind = SqlToken::Kind;
constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool IsInWord(std::string_view rest) {
  const char c = rest[0];
  if ((c & 0x80) != 0) return LeadingTypographicQuote(rest).empty() && !rest.starts_with(kNoBreakSpace);
  return IsDigit(c) || c == '_' || c == '$' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/// The size of the quoted text whose opening quote is at `open`.
size_t QuotedSize(std::string_view text, size_t open, bool has_escapes) {
  for (size_t at = open + 1; at < text.size(); ++at) {
    if (text[at] == text[open] && (at + 1 == text.size() || text[at + 1] != text[open])) return at + 1;
    if (text[at] == text[open] || (has_escapes && text[at] == '\\')) ++at;
  }
  return kNowhere;
}

size_t SizeThrough(std::string_view text, std::string_view closer) {
  const size_t found = text.find(closer, 2);
  return found == kNowhere ? found : found + closer.size();
}

size_t NumberSize(std::string_view text) {
  const auto digits_from = [&](size_t at) { return std::min(text.find_first_not_of("0123456789", at), text.size()); };
  size_t size = digits_from(0);
  if (text.substr(size).starts_with('.')) size = digits_from(size + 1);
  if (size + 1 >= text.size() || (text[size] | 0x20) != 'e') return size;
  const size_t exponent = size + (text[size + 1] == '-' || text[size + 1] == '+' ? 2 : 1);
  return digits_from(exponent) > exponent ? digits_from(exponent) : size;
}

std::pair<Kind, size_t> FirstToken(std::string_view text) {
  if (text.starts_with("--")) return {Kind::kComment, std::min(text.find('\n'), text.size())};
  if (text.starts_with("/*")) return {Kind::kComment, SizeThrough(text, "*/")};
  if (text.starts_with("$$")) return {Kind::kString, SizeThrough(text, "$$")};
  if (text.starts_with("E'") || text.starts_with("e'")) return {Kind::kString, QuotedSize(text, 1, true)};
  if (text[0] == '\'') return {Kind::kString, QuotedSize(text, 0, false)};
  if (text[0] == '"' || text[0] == '`') return {Kind::kQuotedName, QuotedSize(text, 0, false)};
  if (IsDigit(text[0]) || (text[0] == '.' && text.size() > 1 && IsDigit(text[1])))
    return {Kind::kNumber, NumberSize(text)};
  size_t size = 0;
  while (size < text.size() && IsInWord(text.substr(size))) ++size;
  if (size > 0) return {Kind::kWord, size};
  for (const std::string_view sign : {"->>", "<=", ">=", "<>", "!=", "==", "||", "::", "->", "<<", ">>"}) {
    if (text.starts_with(sign)) return {Kind::kSign, sign.size()};
  }
  return {Kind::kSign, 1};
}

}  // namespace

bool SqlToken::Is(std::string_view word_or_sign) const {
  return (kind == Kind::kWord || kind == Kind::kSign) && EqualsIgnoreCase(text, word_or_sign);
}

bool SqlToken::IsAny(std::string_view words_or_signs) const {
  return std::ranges::any_of(std::views::split(words_or_signs, ' '),
                             [&](const auto word) { return Is(std::string_view(word)); });
}

std::string SqlToken::Value() const {
  if (kind != Kind::kString && kind != Kind::kQuotedName) return std::string(text);
  if (text[0] == '$') return std::string(text.substr(2, text.size() - 4));
  const size_t open = text.find(text.back());
  return ReplaceAll(text.substr(open + 1, text.size() - open - 2), std::string(2, text.back()), {&text.back(), 1});
}

std::vector<SqlToken> TokenizeSql(const ConfigNode& sql, bool keep_comments) {
  const std::string_view text = sql.text;
  std::vector<SqlToken> tokens;
  for (size_t at = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with(kNoBreakSpace) || std::string_view(" \t\r\n\f\v").contains(rest[0])) {
      at += rest.starts_with(kNoBreakSpace) ? 2 : 1;
      continue;
    }
    if (!LeadingTypographicQuote(rest).empty()) RefuseTypographicQuote(rest, sql.PlaceOf(at));
    const auto [kind, size] = FirstToken(rest);
    if (size == kNowhere) {
      throw Error(
          Code::kJob,
          kind == Kind::kComment ? "a comment in this SQL is never closed" : "a quote in this SQL is never closed",
          "inside quotes, a quote is written twice", sql.PlaceOf(at));
    }
    if (kind != Kind::kComment || keep_comments) tokens.push_back({kind, rest.substr(0, size), at});
    at += size;
  }
  tokens.push_back({Kind::kEnd, {}, text.size()});
  return tokens;
}

}  // namespace culvert
