// Dates and times in the layouts of Java's patterns, such as `yyyy/MM/dd HH:mm:ss.SSS`.
#pragma once

#include <string>
#include <string_view>

#include "formats/format.h"

namespace culvert {

/// Fills yyyy, yy, MM, M, dd, d, HH, H, mm, ss and S to SSSSSSSSS; text in single quotes is kept. Throws at other
/// letters.
void AppendByPattern(std::string_view pattern, int64_t days, int64_t nanos_of_day, std::string& out);

/// The present moment on the machine's clock, in its zone.
std::string FormatNow(std::string_view pattern);

struct TimePatterns {
  std::string date;  ///< Each is empty for the ISO form.
  std::string time;
  std::string timestamp;
};

/// Gives `format` such columns as text. An instant is written in UTC.
OutputFormat WithTimePatterns(OutputFormat format, TimePatterns patterns);

}  // namespace culvert
