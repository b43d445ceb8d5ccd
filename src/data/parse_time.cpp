#include "data/parse_time.h"

#include <chrono>

#include "base/text.h"
#include "data/calendar.h"

namespace culvert {
namespace {

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;
constexpr Problem kTooFine = "would lose fractions of a second";

class Cursor {
 public:
  explicit Cursor(std::string_view text) : at_(text.begin()), end_(text.end()) {}

  bool done() const { return at_ == end_; }
  char peek() const { return done() ? '\0' : *at_; }

  bool Skip(char c) {
    if (done() || *at_ != c) return false;
    ++at_;
    return true;
  }

  bool Number(int min_digits, int max_digits, int64_t& out) {
    const char* start = at_;
    for (out = 0; !done() && at_ - start < max_digits && IsDigit(*at_); ++at_) out = out * 10 + (*at_ - '0');
    return at_ - start >= min_digits;
  }

  /// `H:MM[:SS[.fraction]]` in nanoseconds.
  bool Clock(int max_hour_digits, int64_t& nanos) {
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;
    int64_t fraction = 0;
    if (!Number(1, max_hour_digits, hours) || !Skip(':') || !Number(2, 2, minutes)) return false;
    if (Skip(':')) {
      if (!Number(2, 2, seconds)) return false;
      if (Skip('.')) {
        const char* start = at_;
        if (!Number(1, 9, fraction)) return false;
        fraction *= PowerOfTen(9 - static_cast<int>(at_ - start));
      }
    }
    nanos = ((hours * 60 + minutes) * 60 + seconds) * kNanosPerSecond + fraction;
    return minutes < 60 && seconds < 60;
  }

  /// `Z` or `±HH[[:]MM[:SS]]`, if there is one, applied to `value`.
  bool Offset(DateTime& value) {
    const int sign = peek() == '-' ? -1 : 1;
    value.has_offset = Skip('Z');
    if (value.has_offset || !(Skip('+') || Skip('-'))) return true;
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;
    if (!Number(2, 2, hours)) return false;
    if ((Skip(':') || IsDigit(peek())) && !Number(2, 2, minutes)) return false;
    if (Skip(':') && !Number(2, 2, seconds)) return false;
    value.has_offset = true;
    value.nanos -= sign * ((hours * 60 + minutes) * 60 + seconds) * kNanosPerSecond;
    return hours < 24 && minutes < 60 && seconds < 60;
  }

 private:
  const char* at_;
  const char* end_;
};

/// `YYYY-MM-DD[ HH:MM:SS[.ffffff]]`, which nearly all values are, read by position. False leaves it to the general way.
bool ParseCommonDateTime(std::string_view text, DateTime& out) {
  const size_t size = text.size();
  if ((size != 10 && size != 19 && (size < 21 || size > 26)) || text[4] != '-' || text[7] != '-') return false;
  bool is_valid = true;
  const auto digit = [&](size_t at) {
    const unsigned value = text[at] - '0';
    is_valid &= value < 10;
    return value;
  };
  const auto pair = [&](size_t at) { return digit(at) * 10 + digit(at + 1); };
  const unsigned year = pair(0) * 100 + pair(2);
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(year)), std::chrono::month(pair(5)),
                                         std::chrono::day(pair(8))};
  if (!is_valid || year == 0 || !date.ok()) return false;
  out = {.days = std::chrono::sys_days(date).time_since_epoch().count(), .has_time = size > 10};
  if (size == 10) return true;
  const unsigned hours = pair(11);
  const unsigned minutes = pair(14);
  const unsigned seconds = pair(17);
  int64_t micros = (hours * 60 + minutes) * 60 + seconds;
  for (size_t at = 20; at < 26; ++at) micros = micros * 10 + (at < size ? digit(at) : 0);
  out.nanos = is_valid ? micros * 1000 : 0;
  return is_valid && (text[10] == ' ' || text[10] == 'T') && text[13] == ':' && text[16] == ':' &&
         (size == 19 || text[19] == '.') && hours < 24 && minutes < 60 && seconds < 60;
}

}  // namespace

Problem ParseDateTime(std::string_view text, DateTime& out) {
  if (ParseCommonDateTime(text, out)) return nullptr;
  constexpr Problem kWrongForm = "is not in the form YYYY-MM-DD or YYYY-MM-DD HH:MM:SS";
  const bool before_christ = text.ends_with(" BC");
  Cursor cursor(before_christ ? text.substr(0, text.size() - 3) : text);
  int64_t year = 0;
  int64_t month = 0;
  int64_t day = 0;
  if (!cursor.Number(4, 7, year)) return kWrongForm;
  const char separator = cursor.peek();
  if ((separator != '-' && separator != '/' && separator != '.') || !cursor.Skip(separator) ||
      !cursor.Number(1, 2, month) || !cursor.Skip(separator) || !cursor.Number(1, 2, day)) {
    return kWrongForm;
  }
  const CivilDate date{before_christ ? 1 - year : year, static_cast<int>(month), static_cast<int>(day)};
  if (year == 0 || !date.IsValid()) return "is not a day of the calendar";
  out = {.days = date.ToDays(), .has_time = !cursor.done()};
  if (!out.has_time) return nullptr;
  const bool has_clock =
      (cursor.Skip(' ') || cursor.Skip('T')) && cursor.Clock(2, out.nanos) && out.nanos < kNanosPerDay;
  return has_clock && cursor.Offset(out) && cursor.done() ? nullptr : kWrongForm;
}

Problem ToDate(const DateTime& value, int32_t& out) {
  if (value.nanos != 0) return "would lose its time of day";
  out = static_cast<int32_t>(value.days);
  return out == value.days && !IsInfinite(out) ? nullptr : "is out of range";
}

Problem ToTimestamp(const DateTime& value, int digits, int64_t& out) {
  if (digits == 6 && value.nanos % 1000 != 0) return kTooFine;
  const Int128 units = digits == 6 ? Int128{value.days} * kMicrosPerDay + value.nanos / 1000
                                   : Int128{value.days} * kNanosPerDay + value.nanos;
  out = static_cast<int64_t>(units);
  return out == units && !IsInfinite(out) ? nullptr : "is out of range";
}

Problem ParseDuration(std::string_view text, int64_t& out) {
  Cursor cursor(text);
  const bool negative = cursor.Skip('-');
  int64_t nanos = 0;
  if (!cursor.Clock(6, nanos) || !cursor.done()) return "is not in the form HH:MM:SS";
  out = (negative ? -nanos : nanos) / 1000;
  return nanos % 1000 == 0 ? nullptr : kTooFine;
}

Problem ParseTime(std::string_view text, int64_t& out) {
  if (const Problem problem = ParseDuration(text, out)) return problem;
  return out >= 0 && out <= kMicrosPerDay ? nullptr : "is not a time of day";
}

}  // namespace culvert
