#include "connectors/store/name_pattern.h"

#include <algorithm>

#include "api/placeholders.h"
#include "base/formatted.h"
#include "data/calendar.h"
#include "data/format_bytes.h"
#include "data/java_time.h"
#include "data/parse_time.h"

namespace culvert::store {
namespace {

using Part = NamePattern::Part;
using Kind = Part::Kind;

Part ParseReference(const std::string& body, bool in_braces, const TableSchema& table, const std::string& now_pattern) {
  const size_t colon = body.find(':');
  const std::string name = body.substr(0, colon);
  if (!in_braces && IsPlaceholder(name)) return {.text = FillPlaceholders(Formatted("${{{}}}", body), table)};
  if (const auto column = table.Find(body)) return {.kind = Kind::kColumn, .column = *column};
  Part part{Kind::kClock, body};
  if (const auto column = table.Find(name); column && in_braces) {
    part = {Kind::kColumn, body.substr(colon + 1), *column};
  } else if (!in_braces && body == "now" && !now_pattern.empty()) {
    part.text = now_pattern;
  } else if (!in_braces || (!body.contains("yy") && !body.contains("MM") && !body.contains("HH")) ||
             !std::string_view("yMdH").contains(body[0])) {
    table.IndexOf(in_braces ? name : body);  // throws
  }
  TimePattern::Plain(part.text);  // throws at a wrong pattern
  return part;
}

/// Text that is no date becomes NULL.
TextColumn FormatDates(const arrow::Array& array, const TimePattern& pattern) {
  constexpr int64_t kNanosPerDay = kMicrosPerDay * 1000;
  const TextColumn text = FormatText(array);
  TextColumnBuilder builder;
  for (const Cell cell : text.cells) {
    if (DateTime time; !IsNull(cell) && ParseDateTime(cell, time) == nullptr) {
      pattern.FormatDay(time.days + FloorDivide(time.nanos, kNanosPerDay), FloorRemainder(time.nanos, kNanosPerDay),
                        builder.text());
    }
    builder.EndValue();
  }
  TextColumn dates = builder.Finish(nullptr);
  std::ranges::replace(dates.cells, Cell(""), Cell());
  return dates;
}

}  // namespace

NamePattern NamePattern::Parse(std::string_view text, const TableSchema& table, const std::string& now_pattern) {
  NamePattern pattern;
  while (!text.empty()) {
    size_t open = std::min(text.find("${"), text.find("{{"));
    if (open != std::string_view::npos && text.substr(open).starts_with("{{{")) ++open;  // Redis's {tag} around it
    const bool in_braces = open != std::string_view::npos && text[open] == '{';
    const size_t close = text.find(in_braces ? "}}" : "}", open);
    pattern.parts.push_back({.text = std::string(text.substr(0, close == std::string_view::npos ? close : open))});
    if (close == std::string_view::npos) break;
    const std::string body(Trim(text.substr(open + 2, close - open - 2)));
    pattern.parts.push_back(ParseReference(body, in_braces, table, now_pattern));
    text.remove_prefix(close + (in_braces ? 2 : 1));
  }
  return pattern;
}

NamePattern NamePattern::OfKey(const std::string& prefix, const std::vector<size_t>& columns,
                               const std::string& delimiter) {
  NamePattern pattern{.escaped = columns.size() > 1 ? delimiter + '\\' : ""};
  for (const size_t column : columns) {
    pattern.parts.push_back({.text = pattern.parts.empty() ? prefix : delimiter});
    pattern.parts.push_back({.kind = Kind::kColumn, .column = column});
  }
  return pattern;
}

bool NamePattern::Varies(std::string_view text) {
  const std::string rest = FillPlaceholders(text, {});
  return rest.contains("${") || rest.contains("{{");
}

bool NamePattern::Has(Kind kind) const { return std::ranges::contains(parts, kind, &Part::kind); }

std::vector<size_t> NamePattern::Columns() const {
  std::vector<size_t> columns;
  for (const auto& part : parts) {
    if (part.kind == Kind::kColumn && !std::ranges::contains(columns, part.column)) columns.push_back(part.column);
  }
  return columns;
}

std::string NamePattern::Glob(std::string_view special) const {
  std::string glob;
  for (const auto& part : parts) {
    if (part.kind == Kind::kText) {
      AppendEscaped(part.text, special, glob);
    } else {
      glob += '*';
    }
  }
  return glob;
}

void NamePattern::StopClock() {
  for (auto& part : parts) {
    if (part.kind == Kind::kClock) part = {.text = FormatNow(part.text)};
  }
}

TextColumn NamePattern::Format(const arrow::RecordBatch& rows) const {
  NamePattern now = *this;
  now.StopClock();
  std::vector<TextColumn> values(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].kind != Kind::kColumn) continue;
    const ArrayPtr array = rows.column(static_cast<int>(parts[i].column));
    values[i] = !parts[i].text.empty() ? FormatDates(*array, TimePattern::Plain(parts[i].text))
                                       : (keeps_bytes ? FormatBytes(*array) : FormatText(*array));
  }
  TextColumnBuilder builder;
  std::vector<int64_t> nameless;
  for (int64_t row = 0; row < rows.num_rows(); ++row, builder.EndValue()) {
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].kind != Kind::kColumn) {
        builder.text() += now.parts[i].text;
      } else if (const Cell value = values[i].cells[row]; !IsNull(value)) {
        AppendEscaped(lowers_values ? Cell(Lower(value)) : value, escaped, builder.text());
      } else if (null_text.empty()) {
        nameless.push_back(row);
      } else {
        builder.text() += null_text;
      }
    }
  }
  TextColumn names = builder.Finish(nullptr);
  for (const int64_t row : nameless) names.cells[row] = {};
  return names;
}

void AppendEscaped(std::string_view text, std::string_view special, std::string& out) {
  if (special.empty()) {
    out += text;
    return;
  }
  for (const char c : text) {
    if (special.contains(c)) out += '\\';
    out += c;
  }
}

}  // namespace culvert::store
