// What the readers of the two kinds of workbook share.
#pragma once

#include <map>

#include "formats/excel/excel.h"

namespace culvert::excel {

class Workbook {
 public:
  struct Sheet {
    std::string name;
    bool is_hidden = false;
  };

  virtual ~Workbook() = default;

  virtual std::vector<Sheet> sheets() const = 0;
  /// The workbook outlives the result. With `only_probe`, texts may be left out.
  virtual std::unique_ptr<ByteSource> Read(size_t sheet, bool only_probe) = 0;
};

std::unique_ptr<Workbook> OpenXlsx(InputFilePtr file, const FileInput& input);
std::unique_ptr<Workbook> OpenXls(const InputFile& file);

/// Tells dates from numbers by their cell's style.
struct Styles {
  std::map<int64_t, std::string> format_codes;
  std::vector<int64_t> format_of_style;
  bool counts_from_1904 = false;

  /// The stored value in the plain spelling of a number, date, time or timestamp.
  std::string Render(double value, int64_t style) const;
};

/// Lays cells out as CSV. They must come row by row, from left to right.
class SheetText {
 public:
  void Add(int64_t row, int64_t column, std::string_view value, bool is_text);
  std::string& text() { return text_; }
  void End();

 private:
  std::string text_;
  int64_t row_ = 0;
  int64_t column_ = -1;
};

}  // namespace culvert::excel
