// Workbooks of Excel 97 to 2003: a stream of BIFF8 records, each a type, a length and a body.
#include <algorithm>
#include <bit>

#include "formats/excel/compound_file.h"
#include "formats/excel/workbook.h"
#include "io/code_points.h"
#include "io/text_encoding.h"

namespace culvert::excel {
namespace {

constexpr int64_t kMaxFileBytes = 256 << 20;

enum RecordType : uint16_t {
  kFormula = 0x06,
  kEnd = 0x0A,
  kDateMode = 0x22,
  kPassword = 0x2F,
  kContinue = 0x3C,
  kSheet = 0x85,
  kManyShortNumbers = 0xBD,
  kStyle = 0xE0,
  kSharedStrings = 0xFC,
  kSharedLabel = 0xFD,
  kNumber = 0x203,
  kLabel = 0x204,
  kBooleanOrError = 0x205,
  kFormulaText = 0x207,
  kShortNumber = 0x27E,
  kFormat = 0x41E,
  kBegin = 0x809,
};

/// Reads records, and goes on from a body's end into the record that continues it.
class Records {
 public:
  Records(std::string_view stream, size_t offset) : stream_(stream), next_(offset) {}

  uint64_t Next() {
    const uint64_t type = NumberAt(stream_, next_, 2);
    const size_t size = NumberAt(stream_, next_ + 2, 2);
    body_ = stream_.substr(next_ + 4, size);
    next_ += 4 + size;
    return type;
  }

  size_t left() const { return body_.size(); }

  uint64_t Number(size_t size) {
    ContinueIfEmpty();
    const uint64_t value = NumberAt(body_, 0, size);
    body_.remove_prefix(size);
    return value;
  }

  int64_t Small() { return static_cast<int64_t>(Number(2)); }

  /// Characters take one byte or two, which each continuing record says anew.
  std::string Text(size_t length_bytes) {
    const uint64_t length = Number(length_bytes);
    uint64_t flags = Number(1);
    uint64_t extra = (flags & 8) != 0 ? 4 * Number(2) : 0;
    extra += (flags & 4) != 0 ? Number(4) : 0;
    std::string text;
    char32_t high = 0;
    for (uint64_t i = 0; i < length; ++i) {
      if (body_.empty()) flags = Number(1);
      const auto unit = static_cast<char32_t>(Number((flags & 1) + 1));
      if (high != 0 && IsLowSurrogate(unit)) {
        AppendUtf8(JoinSurrogates(std::exchange(high, 0), unit), text);
        continue;
      }
      if (high != 0) AppendUtf8(high, text);  // half a pair, which marks its row as not being text
      high = IsHighSurrogate(unit) && i + 1 < length ? unit : 0;
      if (high == 0) AppendUtf8(unit, text);
    }
    for (; extra > 0; --extra) Number(1);
    return text;
  }

 private:
  void ContinueIfEmpty() {
    if (body_.empty() && Next() != kContinue) ThrowDamaged("a record of this workbook ends too soon");
  }

  std::string_view stream_;
  size_t next_;
  std::string_view body_;
};

/// A number in 30 bits: a whole one or the top of a double, perhaps in hundredths.
double FromShort(uint64_t bits) {
  const double value =
      (bits & 2) != 0 ? static_cast<int32_t>(bits) >> 2 : std::bit_cast<double>((bits & ~uint64_t{3}) << 32);
  return (bits & 1) != 0 ? value / 100 : value;
}

std::string ErrorText(uint64_t code) {
  static const std::map<uint64_t, std::string> texts = {{0, "#NULL!"}, {7, "#DIV/0!"}, {15, "#VALUE!"},
                                                        {23, "#REF!"}, {29, "#NAME?"}, {36, "#NUM!"}};
  return texts.contains(code) ? texts.at(code) : "#N/A";
}

class SheetCells final : public ChunkSource {
 public:
  SheetCells(Records records, const Styles& styles, const Strings& shared) : styles_(styles), shared_(shared) {
    for (int depth = 0;;) {  // a chart within the sheet has a beginning and an end of its own
      const uint64_t type = records.Next();
      depth += type == kBegin ? 1 : (type == kEnd ? -1 : 0);
      if (depth <= 0) break;
      if (depth == 1) ReadCell(type, records);
    }
    std::ranges::stable_sort(cells_, {}, [](const Stored& cell) { return std::pair(cell.row, cell.column); });
  }

 private:
  struct Stored {
    int64_t row = 0;
    int64_t column = 0;
    std::string value;
    bool is_text = false;
    const std::string* shared = nullptr;
  };

  void ReadCell(uint64_t type, Records& records) {
    if (type == kFormulaText && !cells_.empty() && std::exchange(awaits_text_, false))
      cells_.back().value = records.Text(2);
    if (!std::ranges::contains(
            std::array{kFormula, kManyShortNumbers, kSharedLabel, kNumber, kLabel, kBooleanOrError, kShortNumber},
            type))
      return;
    const int64_t row = records.Small();
    int64_t column = records.Small();
    const int64_t style = records.Small();
    const auto add_number = [&](double value, int64_t its_style) {
      cells_.push_back({row, column++, styles_.Render(value, its_style)});
    };
    const auto add_flag = [&](uint64_t value, bool is_error) {
      cells_.push_back({row, column, is_error ? ErrorText(value) : (value != 0 ? "true" : "false"), is_error});
    };
    if (type == kLabel) {
      cells_.push_back({row, column, records.Text(2), true});
    } else if (type == kSharedLabel) {
      const uint64_t index = records.Number(4);
      if (index >= shared_.size()) ThrowDamaged("a cell refers to a text that the workbook lacks");
      cells_.push_back({row, column, "", true, &shared_[index]});
    } else if (type == kBooleanOrError) {
      const uint64_t both = records.Number(2);
      add_flag(both & 0xFF, both > 0xFF);
    } else if (type == kShortNumber || type == kManyShortNumbers) {
      add_number(FromShort(records.Number(4)), style);
      while (type == kManyShortNumbers && records.left() >= 8) {
        const int64_t next_style = records.Small();
        add_number(FromShort(records.Number(4)), next_style);
      }
    } else if (const uint64_t bits = records.Number(8); type == kNumber || bits >> 48 != 0xFFFF) {
      add_number(std::bit_cast<double>(bits), style);
    } else if (const uint64_t result = bits & 0xFF; result == 1 || result == 2) {
      add_flag(bits >> 16 & 0xFF, result == 2);
    } else {
      cells_.push_back({row, column, "", true});
      awaits_text_ = result == 0;
    }
  }

  bool Fill(std::string& out) override {
    constexpr size_t kChunkBytes = 64 << 10;
    for (; done_ < cells_.size() && sheet_.text().size() < kChunkBytes; ++done_) {
      const Stored& cell = cells_[done_];
      const std::string& value = cell.shared != nullptr ? *cell.shared : cell.value;
      if (!value.empty()) sheet_.Add(cell.row, cell.column, value, cell.is_text);
    }
    if (done_ == cells_.size()) sheet_.End();
    out.swap(sheet_.text());
    return done_ < cells_.size();
  }

  const Styles& styles_;
  const Strings& shared_;
  std::vector<Stored> cells_;
  bool awaits_text_ = false;
  size_t done_ = 0;
  SheetText sheet_;
};

class Xls final : public Workbook {
 public:
  explicit Xls(std::string stream) : stream_(std::move(stream)) {
    Records records(stream_, 0);
    if (records.Next() != kBegin || records.Number(2) != 0x0600) ThrowDamaged("this workbook is older than Excel 97");
    for (uint64_t type = records.Next(); type != kEnd; type = records.Next()) {
      if (type == kPassword) throw Error(Code::kJob, "this workbook is encrypted", "save it without a password");
      if (type == kDateMode) styles_.counts_from_1904 = records.Number(2) == 1;
      if (type == kStyle) styles_.format_of_style.push_back(static_cast<int64_t>(records.Number(4) >> 16));
      if (type == kFormat) {
        const int64_t id = records.Small();
        styles_.format_codes[id] = records.Text(2);
      }
      if (type == kSharedStrings) {
        for (uint64_t left = records.Number(8) >> 32; left > 0; --left) shared_.push_back(records.Text(2));
      }
      if (type == kSheet) ReadSheetEntry(records);
    }
  }

  std::vector<Sheet> sheets() const override { return sheets_; }

  std::unique_ptr<ByteSource> Read(size_t sheet, bool /*only_probe*/) override {
    return std::make_unique<SheetCells>(Records(stream_, offsets_[sheet]), styles_, shared_);
  }

 private:
  void ReadSheetEntry(Records& records) {
    const uint64_t offset = records.Number(4);
    const bool is_hidden = (records.Number(1) & 3) != 0;
    if (records.Number(1) != 0) return;  // a chart or macros
    sheets_.push_back({records.Text(1), is_hidden});
    offsets_.push_back(offset);
  }

  std::string stream_;
  std::vector<Sheet> sheets_;
  std::vector<size_t> offsets_;
  Styles styles_;
  Strings shared_;
};

}  // namespace

std::unique_ptr<Workbook> OpenXls(const InputFile& file) {
  if (file.size() > kMaxFileBytes) throw Error(Code::kJob, "this .xls file is larger than 256 MB", "save it as .xlsx");
  auto stream = ReadCompoundStream(file.Read(0, file.size()), "Workbook");
  if (!stream)
    throw Error(Code::kJob, "this file is encrypted, older than Excel 97 or no workbook",
                "save it as .xlsx, without a password");
  return std::make_unique<Xls>(std::move(*stream));
}

}  // namespace culvert::excel
