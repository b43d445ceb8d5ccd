// Dates and times as Java spells them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culvert {

/// A zone by its IANA name, or an offset such as `+08:00` or `UTC+8`, which is east of Greenwich.
class TimeZone {
 public:
  /// Throws Code::kData for an unknown name. An empty one is the zone of this process.
  explicit TimeZone(std::string_view name);

  int64_t OffsetSeconds(int64_t utc_micros) const;

 private:
  bool is_local_ = false;
  int64_t fixed_seconds_ = 0;
  const std::chrono::time_zone* named_ = nullptr;
};

/// A pattern of Java's DateTimeFormatter, such as `yyyy-MM-dd'T'HH:mm:ss.SSS`, with English names.
/// Times are wall-clock microseconds since 1970.
class TimePattern {
 public:
  /// Throws Code::kData for a letter that it does not know.
  explicit TimePattern(std::string_view pattern);
  /// For a connector's option, which has only the letters yMdHmsS. Others, as in `YYYY-DD`, are mostly slips that would
  /// be stored without a word, and throw Code::kJob.
  static TimePattern Plain(std::string_view pattern);

  bool shows_date() const { return Has("yuMLdDEQ"); }
  bool shows_time() const { return Has("HhkKmsSa"); }

  void Format(int64_t micros, int64_t offset_seconds, std::string& out) const;
  /// For times that microseconds are too coarse or too few for.
  void FormatDay(int64_t days, int64_t nanos_of_day, std::string& out, int64_t offset_seconds = 0) const;

  /// Nothing unless all of `text` matches, and gives the wanted parts of a real date and time.
  std::optional<int64_t> Parse(std::string_view text, bool wants_date, bool wants_time) const;

 private:
  struct Field {
    char letter = 0;  ///< 0 for literal text, and `[` or `]` around an optional part.
    int count = 0;
    std::string text;
  };
  struct Parsed;

  bool Has(std::string_view letters) const;
  bool ParseField(size_t index, std::string_view& text, Parsed& parsed) const;

  std::vector<Field> fields_;
};

/// The present moment on the machine's clock and in its zone, by a plain pattern.
std::string FormatNow(std::string_view pattern);

std::string_view MonthName(int month);
/// Monday is 1.
int DayOfWeek(int64_t days);
std::string_view DayName(int64_t days);
int DayOfYear(int64_t days);

}  // namespace culvert
