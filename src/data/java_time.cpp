#include "data/java_time.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/formatted.h"
#include "base/text.h"
#include "base/wall_clock.h"
#include "data/calendar.h"

namespace culvert {
namespace {

constexpr std::array<std::string_view, 12> kMonths{"January",   "February", "March",    "April",
                                                   "May",       "June",     "July",     "August",
                                                   "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kDays{"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                "Friday", "Saturday", "Sunday"};
constexpr int64_t kNanosPerSecond = 1000 * kMicrosPerSecond;
constexpr std::string_view kNumberLetters = "yuMLdDQHhkKmsS";

bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// Takes from `least` to `most` digits off the front of `text`.
std::optional<int64_t> TakeDigits(std::string_view& text, size_t least, size_t most) {
  const size_t size = std::min({text.find_first_not_of("0123456789"), text.size(), most});
  return size < least ? std::nullopt : ToInteger(std::exchange(text, text.substr(size)).substr(0, size));
}

/// Takes `Z`, or `+8`, `+08`, `+0800` or `+08:00`.
std::optional<int64_t> TakeOffset(std::string_view& text) {
  if (text.empty() || !std::string_view("Z+-").contains(text[0])) return std::nullopt;
  const char sign = std::exchange(text, text.substr(1))[0];
  if (sign == 'Z') return 0;
  const auto hours = TakeDigits(text, 1, 2);
  if (text.starts_with(':')) text.remove_prefix(1);
  const int64_t minutes = TakeDigits(text, 2, 2).value_or(0);
  if (!hours || *hours > 18 || minutes > 59) return std::nullopt;
  return (sign == '-' ? -60 : 60) * (*hours * 60 + minutes);
}

std::string FormatOffset(char letter, int count, int64_t seconds) {
  if (seconds == 0 && letter == 'X') return "Z";
  const int64_t minutes = std::abs(seconds) / 60;
  std::string hours = Formatted("{}{:02}", seconds < 0 ? '-' : '+', minutes / 60);
  if (letter != 'Z' && count == 1 && minutes % 60 == 0) return hours;
  return Formatted("{}{}{:02}", hours, count >= (letter == 'Z' ? 5 : 3) ? ":" : "", minutes % 60);
}

/// The place, from 1, of the name that `text` starts with, whole or in three letters.
template <size_t kSize>
std::optional<int64_t> TakeName(std::string_view& text, const std::array<std::string_view, kSize>& names, bool whole) {
  for (size_t i = 0; i < kSize; ++i) {
    const std::string_view name = whole ? names[i] : names[i].substr(0, 3);
    if (!text.starts_with(name)) continue;
    text.remove_prefix(name.size());
    return i + 1;
  }
  return std::nullopt;
}

}  // namespace

std::string_view MonthName(int month) { return kMonths.at(month - 1); }
int DayOfWeek(int64_t days) { return static_cast<int>(FloorRemainder(days + 3, 7)) + 1; }
std::string_view DayName(int64_t days) { return kDays.at(DayOfWeek(days) - 1); }
int DayOfYear(int64_t days) {
  return static_cast<int>(days - CivilDate{CivilDate::FromDays(days).year, 1, 1}.ToDays()) + 1;
}

TimeZone::TimeZone(std::string_view name) : is_local_(name.empty()) {
  std::string_view offset = name;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"})
    offset.remove_prefix(offset.starts_with(prefix) ? prefix.size() : 0);
  const auto seconds = offset.empty() ? 0 : TakeOffset(offset);
  if (seconds && offset.empty()) {
    fixed_seconds_ = *seconds;
    return;
  }
  try {
    named_ = std::chrono::locate_zone(name);
  } catch (const std::runtime_error&) {
    throw Error(Code::kData, Formatted("'{}' is not a time zone", Excerpt(name)),
                "write, for example, Asia/Shanghai or UTC+8");
  }
}

int64_t TimeZone::OffsetSeconds(int64_t utc_micros) const {
  const std::time_t seconds = FloorDivide(utc_micros, kMicrosPerSecond);
  if (named_ != nullptr)
    return named_->get_info(std::chrono::sys_seconds(std::chrono::seconds(seconds))).offset.count();
  std::tm local{};
  return is_local_ && localtime_r(&seconds, &local) != nullptr ? local.tm_gmtoff : fixed_seconds_;
}

TimePattern::TimePattern(std::string_view pattern) {
  const auto refuse = [&](const std::string& problem) {
    return Error(Code::kData, Formatted("the time pattern '{}' {}", Excerpt(pattern), problem),
                 "write, for example, yyyy-MM-dd HH:mm:ss.SSS, with other letters in single quotes");
  };
  bool is_quoted = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\'' && !pattern.substr(at).starts_with("''")) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (!IsLetter(c) && c != '[' && c != ']')) {
      fields_.push_back({.text = {c}});
      at += c == '\'' ? 1 : 0;
    } else {
      const char letter = c == 'Y' ? 'y' : c;  // Java's week-based year is nearly always meant as the year
      if (!kNumberLetters.contains(letter) && !std::string_view("EaXxZ[]").contains(letter))
        throw refuse(Formatted("has the unknown letter {}", c));
      const size_t end = IsLetter(c) ? std::min(pattern.find_first_not_of(c, at), pattern.size()) : at + 1;
      if (end - at > 9) throw refuse(Formatted("has too many of the letter {}", c));
      fields_.push_back({letter, static_cast<int>(end - at)});
      at = end - 1;
    }
  }
  if (is_quoted) throw refuse("has a quote that is never closed");
}

TimePattern TimePattern::Plain(std::string_view pattern) {
  constexpr const char* kHint = "use yyyy, MM, dd, HH, mm, ss and SSS, and put other letters in single quotes";
  bool is_quoted = false;
  for (const char c : pattern) {
    is_quoted ^= c == '\'';
    if (!is_quoted && IsLetter(c) && !std::string_view("yMdHmsS").contains(c))
      throw Error(Code::kJob, Formatted("the time pattern '{}' has the unknown letter {}", Excerpt(pattern), c), kHint);
  }
  try {
    return TimePattern(pattern);
  } catch (const Error& error) {
    throw Error(Code::kJob, error.what(), kHint);
  }
}

bool TimePattern::Has(std::string_view letters) const {
  return std::ranges::any_of(fields_,
                             [&](const Field& field) { return field.letter != 0 && letters.contains(field.letter); });
}

void TimePattern::Format(int64_t micros, int64_t offset_seconds, std::string& out) const {
  FormatDay(FloorDivide(micros, kMicrosPerDay), FloorRemainder(micros, kMicrosPerDay) * 1000, out, offset_seconds);
}

void TimePattern::FormatDay(int64_t days, int64_t nanos_of_day, std::string& out, int64_t offset_seconds) const {
  const CivilDate date = CivilDate::FromDays(days);
  const int64_t seconds = nanos_of_day / kNanosPerSecond;
  const int64_t hour = seconds / 3600;
  for (const auto& [letter, count, text] : fields_) {
    const auto put = [&](int64_t number) {
      if (number < 0) out += '-';
      const std::string digits = std::to_string(std::abs(number));
      out.append(std::max<int64_t>(count - std::ssize(digits), 0), '0') += digits;
    };
    const auto put_name = [&](std::string_view name) {
      out += name.substr(0, count == 4 ? name.size() : (count == 5 ? 1 : 3));
    };
    switch (letter) {
      case 'y':
      case 'u':
        put(count == 2 ? FloorRemainder(date.year, 100) : date.year);
        break;
      case 'M':
      case 'L':
        count > 2 ? put_name(MonthName(date.month)) : put(date.month);
        break;
      case 'd':
        put(date.day);
        break;
      case 'D':
        put(DayOfYear(days));
        break;
      case 'Q':
        put((date.month + 2) / 3);
        break;
      case 'E':
        put_name(DayName(days));
        break;
      case 'a':
        out += hour < 12 ? "AM" : "PM";
        break;
      case 'H':
        put(hour);
        break;
      case 'k':
        put(hour == 0 ? 24 : hour);
        break;
      case 'K':
        put(hour % 12);
        break;
      case 'h':
        put((hour + 11) % 12 + 1);
        break;
      case 'm':
        put(seconds / 60 % 60);
        break;
      case 's':
        put(seconds % 60);
        break;
      case 'S':
        put(nanos_of_day % kNanosPerSecond / PowerOfTen(9 - count));
        break;
      case 'X':
      case 'x':
      case 'Z':
        out += FormatOffset(letter, count, offset_seconds);
        break;
      default:
        out += text;
    }
  }
}

std::string FormatNow(std::string_view pattern) {
  const int64_t now = MicrosSince1970();
  const int64_t offset = TimeZone("").OffsetSeconds(now);
  std::string text;
  TimePattern::Plain(pattern).Format(now + offset * kMicrosPerSecond, offset, text);
  return text;
}

/// The value read for each letter.
struct TimePattern::Parsed {
  std::array<std::optional<int64_t>, 128> values;

  std::optional<int64_t> Days() const {
    const auto year = values['y'];
    if (!year) return std::nullopt;
    const auto month = values['M'];
    const auto day = values['d'];
    const auto day_of_year = values['D'];
    std::optional<int64_t> days;
    if (month && day && *month <= 12 && *day <= 31) {
      const CivilDate date{*year, static_cast<int>(*month), static_cast<int>(*day)};
      if (date.IsValid()) days = date.ToDays();
    } else if (day_of_year && !month) {
      days = CivilDate{*year, 1, 1}.ToDays() + *day_of_year - 1;
      if (CivilDate::FromDays(*days).year != *year) return std::nullopt;
    }
    return days && values['E'].value_or(DayOfWeek(*days)) == DayOfWeek(*days) ? days : std::nullopt;
  }

  std::optional<int64_t> MicrosOfDay() const {
    std::optional<int64_t> hour = values['H'];
    if (const auto from_one = values['k']; from_one >= 1 && from_one <= 24) hour = from_one.value_or(0) % 24;
    const auto half = values['a'];
    if (const auto clock = values['h']; half && clock >= 1 && clock <= 12)
      hour = clock.value_or(0) % 12 + (*half - 1) * 12;
    if (const auto clock = values['K']; half && clock && *clock < 12) hour = *clock + (*half - 1) * 12;
    const int64_t minute = values['m'].value_or(0);
    const int64_t second = values['s'].value_or(0);
    const int64_t nanos = values['S'].value_or(0);
    if (!hour || *hour > 23 || minute > 59 || second > 59 || nanos % 1000 != 0) return std::nullopt;
    return ((*hour * 60 + minute) * 60 + second) * kMicrosPerSecond + nanos / 1000;
  }
};

bool TimePattern::ParseField(size_t index, std::string_view& text, Parsed& parsed) const {
  const auto& [written_letter, count, literal] = fields_[index];
  if (written_letter == 0)
    return text.starts_with(literal) && !std::exchange(text, text.substr(literal.size())).empty();
  const char letter = written_letter == 'u' ? 'y' : (written_letter == 'L' ? 'M' : written_letter);
  std::optional<int64_t>& value = parsed.values.at(letter);
  if (letter == 'E' || (letter == 'M' && count > 2)) {
    value = letter == 'E' ? TakeName(text, kDays, count == 4) : TakeName(text, kMonths, count == 4);
  } else if (letter == 'a') {
    value = TakeName(text, std::array<std::string_view, 2>{"AM", "PM"}, /*whole=*/true);
  } else if (!kNumberLetters.contains(letter)) {
    value = TakeOffset(text);
  } else {
    const bool is_open = count == 1 && letter != 'S';
    value = TakeDigits(text, count, is_open ? (letter == 'y' ? 4 : (letter == 'D' ? 3 : 2)) : count);
    if (value && letter == 'y' && count == 2) *value += 2000;
    if (value && letter == 'S') *value *= PowerOfTen(9 - count);
  }
  return value.has_value() && (letter != 'y' || *value <= 290'000);
}

std::optional<int64_t> TimePattern::Parse(std::string_view text, bool wants_date, bool wants_time) const {
  Parsed parsed;
  std::vector<std::pair<std::string_view, Parsed>> before_optional;
  for (size_t index = 0; index < fields_.size(); ++index) {
    const char letter = fields_[index].letter;
    if (letter == '[') {
      before_optional.emplace_back(text, parsed);
    } else if (letter == ']') {
      if (!before_optional.empty()) before_optional.pop_back();
    } else if (!ParseField(index, text, parsed)) {
      if (before_optional.empty()) return std::nullopt;
      std::tie(text, parsed) = before_optional.back();
      before_optional.pop_back();
      for (int open = 1; open > 0 && ++index < fields_.size();)
        open += (fields_[index].letter == '[' ? 1 : 0) - (fields_[index].letter == ']' ? 1 : 0);
    }
  }
  const auto days = wants_date ? parsed.Days() : 0;
  const auto micros = wants_time ? parsed.MicrosOfDay() : 0;
  if (!text.empty() || !days || !micros) return std::nullopt;
  return *days * kMicrosPerDay + *micros;
}

}  // namespace culvert
