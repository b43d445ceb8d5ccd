// Writing dates and times in the layouts of Java's patterns, such as `yyyy/MM/dd HH:mm:ss.SSS`.
#pragma once

#include <string>

#include "formats/format.h"

namespace culvert {

struct TimePatterns {
  std::string date;  ///< Each is empty for the ISO form.
  std::string time;
  std::string timestamp;
};

/// Gives `format` such columns as text. An instant is written in UTC.
OutputFormat WithTimePatterns(OutputFormat format, TimePatterns patterns);

}  // namespace culvert
