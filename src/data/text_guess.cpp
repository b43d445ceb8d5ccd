#include "data/text_guess.h"

#include <algorithm>

namespace culvert {
namespace {

constexpr std::array kReadings{Spelling{'.', 'm'}, Spelling{',', 'd'}};
constexpr std::string_view kSomeText = "text";

/// `1.234`, which is plain but is another number beside a decimal comma.
bool MayBeThousands(std::string_view text) {
  if (text.size() < 5 || text[text.size() - 4] != '.') return false;
  if (text[0] == '-') text.remove_prefix(1);
  return text.size() <= 7 && text[0] > '0' && std::ranges::count_if(text, IsDigit) == std::ssize(text) - 1;
}

bool IsDate(const Column& column) { return arrow::is_temporal(column.type->id()); }

/// The reading that a spelling chooses for such a column.
std::optional<size_t> ChoiceOf(Spelling spelling, const Column& column) {
  const char sign = IsDate(column) ? spelling.first_of_date : spelling.decimal_mark;
  if (sign == '\0' || column.type->id() == arrow::Type::BOOL) return std::nullopt;
  return sign == '.' || sign == 'm' ? 0 : 1;
}

}  // namespace

void TextGuess::Observe(std::string_view text) {
  if (text.empty() || is_text()) return;
  seen_ |= kOtherCell;
  ObserveValue(text);
}

void TextGuess::ObserveTextCell(std::string_view text) {
  if (text.empty() || is_text()) return;
  seen_ |= kTextCell;
  ObserveValue(text);
}

void TextGuess::ObserveValue(std::string_view text) {
  if (MayBeThousands(text)) {
    readings_[0].ObserveText(text);
    if (!readings_[1].has_text() && !plain_.has_decimal_point()) readings_[1].ObserveText(ReplaceAll(text, ".", ""));
    seen_ |= kTwoReadings;
  } else if (!plain_.ObserveTyped(text)) {
    ObserveSpelled(text);
  }
}

bool TextGuess::ObserveBoolean(std::string_view text) {
  if (text.size() > 5) return false;
  const std::string word = Lower(text);
  const unsigned kind = word == "true" || word == "false" || word == "yes" ? kBooleanWord
                        : word == "t" || word == "y"                       ? kTrueLetter
                        : word == "f" || word == "n" || word == "no"       ? kFalseLetter
                                                                           : 0U;
  seen_ |= kind;
  return kind != 0 && plain_.ObserveTyped("true");
}

void TextGuess::ObserveCurrency(std::string_view currency) {
  if (currency.empty()) return;
  if (!currency_.empty() && currency != currency_) {  // the sign is part of the value
    for (auto& reading : readings_) reading.ObserveText(kSomeText);
  }
  currency_ = currency;
}

void TextGuess::ObserveSpelled(std::string_view text) {
  seen_ |= kRespelled;
  if (example_.empty()) example_ = Excerpt(text, 40);
  text = TrimBlanks(text);
  if (text.empty() || ObserveBoolean(text) || (IsNonFiniteWord(text) && plain_.ObserveTyped(text))) return;
  std::array<std::string, 2> plain;
  for (size_t i = 0; i < kReadings.size(); ++i) {
    std::string_view currency;
    const bool is_number = RespellNumber(text, kReadings[i].decimal_mark, plain[i], &currency);
    if (!is_number && !RespellDate(text, kReadings[i].first_of_date, plain[i])) plain[i] = kSomeText;
    if (is_number && i == 1 && text.contains(',')) seen_ |= kDecimalComma;
    if (is_number) ObserveCurrency(currency);
    readings_[i].ObserveText(plain[i]);
  }
  if (plain[0] != plain[1]) seen_ |= kTwoReadings;
}

void TextGuess::Merge(const TextGuess& other) {
  plain_.Merge(other.plain_);
  for (size_t i = 0; i < readings_.size(); ++i) readings_[i].Merge(other.readings_[i]);
  seen_ |= other.seen_;
  ObserveCurrency(other.currency_);
  if (example_.empty()) example_ = other.example_;
}

std::optional<Column> TextGuess::Reading(size_t index, bool* unites_dates) const {
  if ((index == 1 && plain_.has_decimal_point()) || (seen_ & (kTextCell | kOtherCell)) == kTextCell)
    return std::nullopt;
  const unsigned booleans = seen_ & (kTrueLetter | kFalseLetter | kBooleanWord);
  if (booleans == kTrueLetter || booleans == kFalseLetter) return std::nullopt;
  TypeGuess all = plain_;
  all.Merge(readings_[index]);
  if (all.UniteDatesAndTimes() && unites_dates != nullptr) *unites_dates = true;
  Column column = all.ToColumn("");
  return column.type->id() == arrow::Type::STRING ? std::nullopt : std::optional(std::move(column));
}

Spelling TextGuess::Proof() const {
  const auto first = Reading(0);
  const auto second = Reading(1);
  if (first && !second) return IsDate(*first) ? Spelling{.first_of_date = 'm'} : Spelling{.decimal_mark = '.'};
  if (first || !second) return {};
  if (IsDate(*second)) return {.first_of_date = 'd'};
  return {.decimal_mark = (seen_ & kDecimalComma) != 0 ? ',' : '\0'};
}

TextGuess::Verdict TextGuess::Decide(const std::string& name, Spelling given, Spelling hinted) const {
  bool unites_dates = false;
  const std::array columns{Reading(0, &unites_dates), Reading(1, &unites_dates)};
  Verdict verdict{.column = {name, arrow::utf8()}, .example = example_};
  const std::optional<Column>& any = columns[0] ? columns[0] : columns[1];
  if (!any) {
    if (!readings_[0].has_text()) verdict.column.meaning = plain_.ToColumn(name).meaning;
    return verdict;
  }
  const bool is_plain = (seen_ & kRespelled) == 0;
  const bool differs = (seen_ & kTwoReadings) != 0;
  const bool is_either = columns[0] && columns[1];
  const auto hint = ChoiceOf(hinted, *any);
  std::optional<size_t> choice = ChoiceOf(given, *any);
  if (!choice && is_either && differs) choice = hint;
  if (!choice && columns[0] && (!is_either || !differs || is_plain || currency_ == "$" || currency_ == "£")) choice = 0;
  if (!choice && !columns[0] && (IsDate(*any) || hint == 1)) choice = 1;
  if (!choice) {
    verdict.open_option = IsDate(*any) ? "date_order" : "decimal_separator";
    return verdict;
  }
  const std::optional<Column>& chosen = columns[*choice];
  if (!chosen) return verdict;
  verdict.column.type = chosen->type;
  if (!is_plain || unites_dates || (differs && choice == 1)) {
    const bool is_settled = !is_either || differs || ChoiceOf(given, *any);
    verdict.spelling = is_settled ? kReadings[*choice] : Spelling{};
  }
  return verdict;
}

}  // namespace culvert
