// Exact parsers for dates and times. Dates are year first, with `-`, `/` or `.` between the parts.
#pragma once

#include <string_view>

#include "data/cells.h"

namespace culvert {

/// A date with an optional time of day and an optional offset from UTC.
struct DateTime {
  int64_t days = 0;   ///< Since 1970-01-01.
  int64_t nanos = 0;  ///< Since that day's midnight, less the offset; may be outside the day.
  bool has_time = false;
  bool has_offset = false;
};

Problem ParseDateTime(std::string_view text, DateTime& out);

/// Days since 1970. A time of day is allowed only if it is midnight.
Problem ToDate(const DateTime& value, int32_t& out);
/// Units of 10^-digits seconds since 1970 in UTC. A time without an offset counts as UTC.
Problem ToTimestamp(const DateTime& value, int digits, int64_t& out);

/// `[-]H:MM[:SS[.fraction]]` with any number of hours, in microseconds.
Problem ParseDuration(std::string_view text, int64_t& out);
/// The same, from 00:00:00 to 24:00:00.
Problem ParseTime(std::string_view text, int64_t& out);

}  // namespace culvert
