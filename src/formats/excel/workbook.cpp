#include "formats/excel/workbook.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/formatted.h"
#include "data/calendar.h"
#include "data/java_time.h"

namespace culvert::excel {
namespace {

constexpr int64_t kMillisPerDay = 86'400'000;

enum Shows : unsigned { kNumber = 0, kDate = 1, kClock = 2, kElapsed = 4 };

unsigned ShownByBuiltIn(int64_t id) {
  if (id == 22) return kDate | kClock;
  if (id == 46) return kClock | kElapsed;
  if ((id >= 18 && id <= 21) || (id >= 32 && id <= 35) || id == 45 || id == 47 || id == 55 || id == 56) return kClock;
  return (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? kDate : kNumber;
}

unsigned ShownByCode(std::string_view code) {
  unsigned shows = kNumber;
  bool has_m = false;  // months or minutes
  for (size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    const char sign = code[at];
    if (sign == '"' || sign == '[') {
      const size_t end = std::min(code.find(sign == '[' ? ']' : '"', at + 1), code.size());
      const std::string_view inside = code.substr(at + 1, end - at - 1);
      if (sign == '[' && !inside.empty() && inside.find_first_not_of("hHmMsS") == std::string_view::npos)
        shows |= kClock | kElapsed;
      at = end;
    } else if (sign == '\\' || sign == '_' || sign == '*') {
      ++at;
    } else {
      shows |= std::string_view("yYdD").contains(sign) ? kDate
                                                       : (std::string_view("hHsS").contains(sign) ? kClock : kNumber);
      has_m |= sign == 'm' || sign == 'M';
    }
  }
  return shows == kNumber && has_m ? kDate : shows;
}

/// Keeps the workbook alive for its sheet.
class SheetSource final : public ByteSource {
 public:
  SheetSource(std::unique_ptr<Workbook> book, size_t sheet)
      : book_(std::move(book)), text_(book_->Read(sheet, /*only_probe=*/false)) {}

  std::string_view Next() override { return text_->Next(); }

 private:
  std::unique_ptr<Workbook> book_;
  std::unique_ptr<ByteSource> text_;
};

size_t ChooseSheet(Workbook& book, const SheetChoice& choice, const FileInput& input) {
  const std::vector<Workbook::Sheet> sheets = book.sheets();
  if (sheets.empty()) ThrowDamaged("this workbook has no sheet");
  Strings names;
  if (!choice.name.empty()) {
    for (const auto& sheet : sheets) {
      if (EqualsIgnoreCase(sheet.name, choice.name)) return names.size();
      names.push_back(sheet.name);
    }
    throw Error(Code::kJob, Formatted("this workbook has no sheet '{}'", choice.name),
                DidYouMean(choice.name, names, "it has " + Join(names, ", ")));
  }
  if (choice.takes_first || sheets.size() == 1) return 0;
  size_t filled = 0;
  for (size_t i = 0; i < sheets.size(); ++i) {
    if (sheets[i].is_hidden || book.Read(i, /*only_probe=*/true)->Next().empty()) continue;
    names.push_back(sheets[i].name);
    filled = i;
  }
  if (names.size() > 1) {
    throw Error(Code::kJob, "several sheets of this workbook have content: " + Join(names, ", "),
                "choose one with the source's option sheet_name");
  }
  input.Note(
      Formatted("read the sheet '{}', as no other visible one has content (option sheet_name)", sheets[filled].name));
  return filled;
}

}  // namespace

std::string Styles::Render(double value, int64_t style) const {
  const int64_t id = style >= 0 && style < std::ssize(format_of_style) ? format_of_style[style] : 0;
  const auto code = format_codes.find(id);
  const unsigned shows = code != format_codes.end() ? ShownByCode(code->second) : ShownByBuiltIn(id);
  constexpr double kYear10000 = 2'958'466;
  const bool is_false_leap_day = !counts_from_1904 && value >= 60 && value < 61 && (shows & kElapsed) == 0;
  if (shows == kNumber || !(value >= 0 && value < kYear10000) || is_false_leap_day) {
    std::array<char, 64> digits{};
    const bool is_everyday = value == 0 || (std::abs(value) >= 1e-9 && std::abs(value) < 1e15);
    const auto format = is_everyday ? std::chars_format::fixed : std::chars_format::scientific;
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, format).ptr};
  }
  const int64_t millis = std::llround(value * kMillisPerDay);
  const int64_t days = millis / kMillisPerDay;
  const int64_t nanos = millis % kMillisPerDay * 1'000'000;
  static const TimePattern date("yyyy-MM-dd");
  static const TimePattern after_hours(":mm:ss");
  const bool has_no_date = (shows & kElapsed) != 0 || (shows == kClock && days == 0);
  std::string text;
  if (!has_no_date) {
    const int64_t day_zero =
        counts_from_1904 ? CivilDate{1904, 1, 1}.ToDays() : CivilDate{1899, 12, days < 60 ? 31 : 30}.ToDays();
    date.FormatDay(day_zero + days, 0, text);
    if (shows == kDate && nanos == 0) return text;
    text += ' ';
  }
  text += Formatted("{:02}", (has_no_date ? millis : millis % kMillisPerDay) / 3'600'000);
  after_hours.FormatDay(0, nanos, text);
  return millis % 1000 == 0 ? text : Formatted("{}.{:03}", text, millis % 1000);
}

void SheetText::Add(int64_t row, int64_t column, std::string_view value, bool is_text) {
  if (row >= kMaxRows || column >= kMaxColumns || column < 0 || std::pair(row, column) <= std::pair(row_, column_))
    ThrowDamaged("a cell lies outside its sheet, or out of order");
  if (row > row_) column_ = -1;
  text_.append(row - std::exchange(row_, row), '\n');
  text_.append(column - std::max<int64_t>(std::exchange(column_, column), 0), ',');
  text_ += is_text ? QuoteDoubling(value, '"') : value;
}

void SheetText::End() {
  if (column_ >= 0) text_ += '\n';
}

std::unique_ptr<ByteSource> ReadSheet(const FileInput& input, const SheetChoice& choice) {
  InputFilePtr file = input.Unpacked();
  const std::string start = file->Read(0, 4);
  if (FormatBySignature(start) != "excel") ThrowDamaged("this is not an Excel workbook");
  auto book = start.starts_with("PK") ? OpenXlsx(std::move(file), input) : OpenXls(*file);
  const size_t sheet = ChooseSheet(*book, choice, input);
  return std::make_unique<SheetSource>(std::move(book), sheet);
}

}  // namespace culvert::excel
