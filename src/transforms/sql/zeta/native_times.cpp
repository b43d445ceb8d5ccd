// Dates and times come and go as wall-clock microseconds, since 1970 or since midnight. A kind is `date`, `time` or
// `timestamp`.

#include <algorithm>

#include "base/formatted.h"
#include "base/text.h"
#include "base/wall_clock.h"
#include "data/calendar.h"
#include "data/java_time.h"
#include "transforms/sql/zeta/natives.h"

namespace culvert::zeta {
namespace {

/// Well inside what a timestamp holds, so that sums cannot overflow.
constexpr int64_t kFarthestMicros = 100'000LL * 365 * kMicrosPerDay;

int64_t InRange(Int128 micros) {
  if (micros > kFarthestMicros || micros < -kFarthestMicros) throw Error(Code::kData, "a time is out of range");
  return static_cast<int64_t>(micros);
}

const TimePattern& PatternOf(std::string_view text) {
  return Remembered(text, [&] { return TimePattern(text); });
}

int64_t OffsetAt(int64_t utc_micros, std::string_view zone = "") {
  return Remembered(zone, [&] { return TimeZone(zone); }).OffsetSeconds(utc_micros);
}

int64_t ToLocal(int64_t utc_micros) { return utc_micros + OffsetAt(utc_micros) * kMicrosPerSecond; }

/// Of months or of microseconds.
struct Unit {
  std::string_view name;
  int64_t months;
  int64_t micros;
};

const Unit& UnitNamed(std::string_view name) {
  static constexpr std::array<Unit, 9> kUnits{{{"day", 0, kMicrosPerDay},
                                               {"year", 12, 0},
                                               {"month", 1, 0},
                                               {"week", 0, 7 * kMicrosPerDay},
                                               {"daytime", 0, kMicrosPerDay},
                                               {"hour", 0, 3600 * kMicrosPerSecond},
                                               {"minute", 0, 60 * kMicrosPerSecond},
                                               {"second", 0, kMicrosPerSecond},
                                               {"millisecond", 0, 1000}}};
  const auto* unit =
      std::ranges::find_if(kUnits, [&](const Unit& known) { return EqualsIgnoreCase(known.name, name); });
  if (unit != kUnits.end()) return *unit;
  throw Error(Code::kData,
              Formatted("'{}' is none of YEAR, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND and MILLISECOND", Excerpt(name)));
}

CivilDate DateOf(int64_t micros) { return CivilDate::FromDays(FloorDivide(micros, kMicrosPerDay)); }
int64_t MonthsOf(const CivilDate& date) { return date.year * 12 + date.month - 1; }

void Add(Call& call) {
  int64_t micros = InRange(call.Integer(0));
  const Unit& unit = UnitNamed(call.Text(2, "day"));
  const bool is_of_days = unit.months > 0 || unit.micros >= kMicrosPerDay;
  if (call.Text(3) == (is_of_days ? "time" : "date")) {
    call.GiveInteger(micros);
    return;
  }
  InRange(Int128{call.Integer(1)} * (unit.micros + unit.months * 31 * kMicrosPerDay));
  if (unit.months > 0) {
    const CivilDate from = DateOf(micros);
    const int64_t months = MonthsOf(from) + call.Integer(1) * unit.months;
    CivilDate to{FloorDivide(months, 12), static_cast<int>(FloorRemainder(months, 12)) + 1, from.day};
    while (!to.IsValid()) --to.day;
    micros += (to.ToDays() - from.ToDays()) * kMicrosPerDay;
  }
  call.GiveInteger(micros + call.Integer(1) * unit.micros);
}

void Difference(Call& call) {
  const int64_t first = InRange(call.Integer(0));
  const int64_t second = InRange(call.Integer(1));
  const Unit& unit = UnitNamed(call.Text(2, "day"));
  if (unit.months > 0) {
    const auto packed = [](const CivilDate& date) { return MonthsOf(date) * 32 + date.day; };
    call.GiveInteger((packed(DateOf(second)) - packed(DateOf(first))) / 32 / unit.months);
  } else if (unit.name == "day") {
    call.GiveInteger(FloorDivide(second, kMicrosPerDay) - FloorDivide(first, kMicrosPerDay));
  } else {
    call.GiveInteger((second - first) / unit.micros);
  }
}

void Truncate(Call& call) {
  const int64_t micros = InRange(call.Integer(0));
  const Unit& unit = UnitNamed(call.Text(1, "day"));
  if (unit.months > 0) {
    const CivilDate date = DateOf(micros);
    call.GiveInteger(CivilDate{date.year, unit.months == 1 ? date.month : 1, 1}.ToDays() * kMicrosPerDay);
  } else {
    constexpr int64_t kSinceMonday = 3 * kMicrosPerDay;  // of 1970-01-01
    call.GiveInteger(micros - FloorRemainder(micros + kSinceMonday, unit.micros));
  }
}

void GiveFormatted(Call& call, const TimePattern& pattern, int64_t micros, int64_t offset_seconds) {
  thread_local std::string text;
  text.clear();
  pattern.Format(micros, offset_seconds, text);
  call.GiveText(text);
}

void Format(Call& call) {
  const TimePattern& pattern = PatternOf(call.Text(1));
  if ((call.Text(2) == "time" && pattern.shows_date()) || (call.Text(2) == "date" && pattern.shows_time()))
    throw Error(Code::kData, Formatted("a {} lacks a part of the pattern '{}'", call.Text(2), Excerpt(call.Text(1))));
  const int64_t micros = InRange(call.Integer(0));
  GiveFormatted(call, pattern, micros, OffsetAt(micros - OffsetAt(micros) * kMicrosPerSecond));
}

void FromUnixTime(Call& call) {
  const int64_t utc = InRange(Int128{call.Integer(0)} * kMicrosPerSecond);
  const int64_t offset = OffsetAt(utc, call.Text(2));
  GiveFormatted(call, PatternOf(call.Text(1)), utc + offset * kMicrosPerSecond, offset);
}

std::optional<int64_t> Parsed(const Call& call) {
  const std::string_view pattern = call.Text(1);
  return PatternOf(pattern).Parse(call.Text(0), pattern.contains("yy"), pattern.contains("mm"));
}

void Parse(Call& call) {
  const auto micros = Parsed(call);
  if (!micros)
    throw Error(Code::kData,
                Formatted("'{}' is no date or time as '{}'", Excerpt(call.Text(0)), Excerpt(call.Text(1))));
  call.GiveInteger(*micros);
}

/// As Java's LocalDateTime.toString and LocalTime.toString.
void JavaText(Call& call) {
  const int64_t micros = InRange(call.Integer(0));
  std::string pattern = call.Text(1) == "time" ? "HH:mm" : "yyyy-MM-dd'T'HH:mm";
  if (micros % (60 * kMicrosPerSecond) != 0) pattern += ":ss";
  if (micros % kMicrosPerSecond != 0) pattern += micros % 1000 == 0 ? ".SSS" : ".SSSSSS";
  GiveFormatted(call, PatternOf(pattern), micros, 0);
}

}  // namespace

std::vector<Native> TimeNatives() {
  return {{"now", "", 'i', [](Call& call) { call.GiveInteger(ToLocal(MicrosSince1970())); }},
          {"local", "i", 'i', [](Call& call) { call.GiveInteger(ToLocal(InRange(call.Integer(0)))); }},
          {"dateadd", "iiSs", 'i', Add},
          {"datediff", "iiS", 'i', Difference},
          {"date_trunc", "iS", 'i', Truncate},
          {"formatdatetime", "iss", 's', Format},
          {"from_unixtime", "isS", 's', FromUnixTime},
          {"parsedatetime", "ss", 'i', Parse},
          {"is_date", "Ss", 'b', [](Call& call) { call.GiveTruth(call.IsNull(0) || Parsed(call).has_value()); }},
          {"time_text", "is", 's', JavaText}};
}

}  // namespace culvert::zeta
