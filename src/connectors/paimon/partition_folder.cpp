// The folders of partitions, named as Paimon's own writers do: readers find files by them.

#include <algorithm>

#include "base/formatted.h"
#include "connectors/paimon/schema.h"
#include "data/calendar.h"

namespace culvert::paimon {
namespace {

using arrow::Type;

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    escaped += byte < ' ' || std::string_view("\"#%'*/:=?\\\x7F{}[]^").contains(c) ? Formatted("%{:02X}", byte)
                                                                                   : std::string(1, c);
  }
  return escaped;
}

/// By Java's idea of white space.
bool IsBlank(std::string_view text) {
  const Strings wide = SplitTrimmed(
      "\u1680,\u2000,\u2001,\u2002,\u2003,\u2004,\u2005,\u2006,\u2008,\u2009,\u200A,\u2028,\u2029,\u205F,\u3000", ',');
  while (!text.empty()) {
    const bool is_narrow = (text[0] >= '\t' && text[0] <= '\r') || (text[0] >= '\x1C' && text[0] <= ' ');
    if (!is_narrow && !std::ranges::contains(wide, text.substr(0, 3))) return false;
    text.remove_prefix(is_narrow ? 1 : 3);
  }
  return true;
}

/// As Java prints a LocalDateTime.
std::string JavaTime(int64_t micros) {
  const CivilDate date = CivilDate::FromDays(FloorDivide(micros, kMicrosPerDay));
  const int64_t seconds = FloorRemainder(micros, kMicrosPerDay) / kMicrosPerSecond;
  const int64_t fraction = FloorRemainder(micros, kMicrosPerSecond);
  std::string text = Formatted("{}{:04}-{:02}-{:02}T{:02}:{:02}", date.year > 9999 ? "+" : (date.year < 0 ? "-" : ""),
                               std::abs(date.year), date.month, date.day, seconds / 3600, seconds / 60 % 60);
  if (seconds % 60 != 0 || fraction != 0) text += Formatted(":{:02}", seconds % 60);
  if (fraction != 0)
    text += fraction % 1000 == 0 ? Formatted(".{:03}", fraction / 1000) : Formatted(".{:06}", fraction);
  return text;
}

}  // namespace

std::string Schema::FolderName(const Value& value, const Field& field) const {
  if (lake::IsMissing(value)) return "";
  if (const auto* text = std::get_if<std::string>(&value)) return IsBlank(*text) ? "" : *text;
  if (field.type->id() == Type::TIMESTAMP) return JavaTime(lake::ToInt64(value));
  const bool is_number = field.type->id() == Type::DATE32 && Lower(Option("partition.legacy-name")) != "false";
  return lake::ToText(value, is_number ? arrow::int32() : field.type);
}

std::string Schema::FolderOf(const std::string& partition_row, int bucket) const {
  std::string folder;
  for (const auto& [index, field] : std::views::enumerate(partition)) {
    const std::string name = FolderName(ValueIn(partition_row, index, field), field);
    folder += Formatted("{}={}/", Escaped(field.name),
                        Escaped(name.empty() ? Option("partition.default-name", "__DEFAULT_PARTITION__") : name));
  }
  return Formatted("{}bucket-{}", folder, bucket);
}

}  // namespace culvert::paimon
