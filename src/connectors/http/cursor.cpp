#include "connectors/http/cursor.h"

#include "api/time_span.h"
#include "base/formatted.h"
#include "data/calendar.h"
#include "data/java_time.h"
#include "data/parse_number.h"
#include "data/parse_time.h"

namespace culvert::http {
namespace {

constexpr int64_t kBillion = 1'000'000'000;
constexpr size_t kMostWindowRows = 200'000;

constexpr Option kCursor{.key = "cursor",
                         .help =
                             "A field that rises, by which only new rows are passed on; or a block with that `field`, "
                             "the `param` that tells the API, a `start`, an `overlap` and a `format`."};
constexpr Option kOverlap{.key = "overlap",
                          .help = "How far behind the cursor to look for late rows: a time, or a number.",
                          .role = OptionRole::kTuning};
constexpr Option kField{.key = "field", .help = "A name or a JSONPath in a row.", .required = true, .aliases = "path"};
constexpr Option kParam{.key = "param"};
constexpr Option kStart{.key = "start", .aliases = "initial"};
constexpr Option kFormat{.key = "format"};

/// A number or a time in billionths, or else text.
struct Place {
  std::optional<Int128> billionths;
  std::optional<DateTime> time;

  explicit Place(std::string_view text) {
    if (Int128 number = 0; ParseDecimal(text, 38, 9, number) == nullptr) {
      billionths = number;
    } else if (DateTime parsed; ParseDateTime(text, parsed) == nullptr) {
      billionths = Int128{parsed.days} * kMicrosPerDay * 1000 + parsed.nanos;
      time = parsed;
    }
  }
};

bool IsLess(const std::string& a, const std::string& b) {
  const auto first = Place(a).billionths;
  const auto second = Place(b).billionths;
  return first && second ? *first < *second : a < b;
}

/// Zero if there is none.
Int128 OverlapFor(const CursorSettings& settings, const std::string& value) {
  const Place place(value);
  const bool fits = place.time ? settings.overlap_count == 0
                               : !settings.overlap_micros && (place.billionths || settings.overlap_count == 0);
  if (!fits) {
    throw Error(Code::kJob, Formatted("the overlap does not fit the cursor's value '{}'", Excerpt(value)),
                "give a time such as 5m for times, a plain number for numbers, and none for other text");
  }
  return place.time ? Int128{settings.overlap_micros.value_or(0)} * 1000 : Int128{settings.overlap_count} * kBillion;
}

}  // namespace

OptionTable CursorSettings::Table() { return {kCursor, kOverlap}; }

CursorSettings CursorSettings::From(const Options& options) {
  const ConfigNode* written = options.Node(kCursor);
  if (written == nullptr && options.Has(kOverlap)) throw options.Mistake(kOverlap, "'overlap' needs 'cursor'");
  if (written == nullptr) return {};
  ConfigNode block = written->is_scalar() ? ConfigNode::Object(written->where) : *written;
  if (written->is_scalar()) block.Set("field", *written);
  if (const ConfigNode* overlap = options.Node(kOverlap)) block.Set("overlap", *overlap);
  const Options own = options.Nested(block, {kField, kParam, kStart, kFormat, kOverlap});
  CursorSettings settings{own.String(kField), own.String(kParam), own.String(kStart), own.String(kFormat)};
  if (!settings.field.starts_with('$')) settings.field.insert(0, "$.");
  const JsonPath checked(settings.field);
  if (settings.format != "millis" && settings.format != "seconds") TimePattern::Plain(settings.format);  // may throw
  if (!own.Has(kOverlap)) return settings;
  const int64_t count = ToInteger(own.String(kOverlap)).value_or(-1);
  if (count < 0) settings.overlap_micros = MicrosOf(own, kOverlap, 0);
  settings.overlap_count = std::max<int64_t>(count, 0);
  return settings;
}

Cursor::Cursor(const CursorSettings& settings) : settings_(settings), path_(settings.field) {}

std::string Cursor::Since(const Mark& mark) const {
  const std::string& value = mark.highest.empty() ? settings_.start : mark.highest;
  const Place place(value);
  const Int128 overlap = mark.highest.empty() ? 0 : OverlapFor(settings_, value);
  if (!place.billionths || (overlap == 0 && (settings_.format.empty() || !place.time))) return value;
  const Int128 from = *place.billionths - overlap;
  const auto whole = static_cast<int64_t>(from / kBillion - (from % kBillion < 0 ? 1 : 0));
  if (!place.time || settings_.format == "seconds") return std::to_string(whole);
  if (settings_.format == "millis") return std::to_string(whole * 1000);
  std::string pattern = settings_.format;
  if (pattern.empty()) {
    pattern =
        !place.time->has_time ? "yyyy-MM-dd" : (value.contains('T') ? "yyyy-MM-dd'T'HH:mm:ss" : "yyyy-MM-dd HH:mm:ss");
    if (place.time->has_offset) pattern += "'Z'";
  }
  std::string text;
  TimePattern::Plain(pattern).FormatDay(FloorDivide(whole, 86'400), FloorRemainder(whole, 86'400) * kBillion, text);
  return text;
}

std::string Cursor::ValueOf(Cell row) const {
  CellStore store;
  const Cell value = row.starts_with('{') ? Unquote(path_.Read(row, store), store) : Cell();
  if (value.empty()) {
    throw Error(Code::kFailed, Formatted("a row has no cursor at {}: {}", settings_.field, Excerpt(row, 200)),
                "choose a field that every row has");
  }
  return std::string(value);
}

bool Cursor::IsBeforeWindow(const Mark& mark, const std::string& value) const {
  const auto highest = Place(mark.highest).billionths;
  const auto own = Place(value).billionths;
  const Int128 overlap = OverlapFor(settings_, mark.highest);
  return highest && own ? *own < *highest - overlap : value < mark.highest;
}

bool Cursor::Covers(const Mark& mark, Cell row) const {
  const std::string value = ValueOf(row);
  const Place start(settings_.start);  // which the API may want in another form than it gives
  const Place own(value);
  if (start.time.has_value() == own.time.has_value() && own.billionths && own.billionths < start.billionths)
    return true;
  return !mark.highest.empty() && (IsBeforeWindow(mark, value) || mark.window.contains(StableHash(row)));
}

void Cursor::Advance(Mark& mark, Cells rows) const {
  const Strings values(std::from_range, rows | std::views::transform([&](Cell row) { return ValueOf(row); }));
  const std::string before = mark.highest;
  for (const auto& value : values) {
    if (mark.highest.empty() || IsLess(mark.highest, value)) mark.highest = value;
  }
  if (mark.highest != before)
    std::erase_if(mark.window, [&](const auto& entry) { return IsBeforeWindow(mark, entry.second); });
  for (const auto& [row, value] : std::views::zip(rows, values)) {
    if (!IsBeforeWindow(mark, value)) mark.window[StableHash(row)] = value;
  }
  if (mark.window.size() <= kMostWindowRows) return;
  throw Error(
      Code::kFailed,
      Formatted("more than {} rows tie with the cursor or lie within its overlap", WithThousands(kMostWindowRows)),
      "lower the overlap, or choose a finer cursor");
}

}  // namespace culvert::http
