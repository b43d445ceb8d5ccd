#include "connectors/file/read_options.h"

#include "formats/arrow_ipc/arrow_ipc.h"
#include "formats/avro/avro.h"
#include "formats/binary/binary.h"
#include "formats/json/json_lines.h"
#include "formats/orc/orc.h"
#include "formats/parquet/parquet.h"

namespace culvert::file {
namespace {

constexpr Option kSkipLines{
    .key = "skip_header_row_number",
    .type = OptionType::kInteger,
    .help = "Lines to skip at the top of each file. Without it, File finds the header below a title."};
constexpr Option kUnitRows{
    .key = "unit_rows", .type = OptionType::kInteger, .help = "Rows to skip below the header.", .max = 20};
constexpr Option kTotals{.key = "totals_row",
                         .fallback = "stop",
                         .help = "What File does with a last row that looks like totals.",
                         .choices = "stop,skip,keep"};
constexpr Option kBlankRows{.key = "blank_rows",
                            .fallback = "skip",
                            .help = "What File does with rows that hold only delimiters.",
                            .choices = "skip,keep"};
constexpr Option kSpaced{.key = "space_after_delimiter",
                         .type = OptionType::kBoolean,
                         .help = "Whether a space after a delimiter is layout. File detects it."};
constexpr Option kDecimalMark{.key = "decimal_separator", .help = "`.` or `,`. By default the values show it."};
constexpr Option kDateOrder{
    .key = "date_order", .help = "For dates such as 01/02/2024. By default the values show it.", .choices = "dmy,mdy"};
constexpr Option kTextColumns{.key = "text_columns",
                              .type = OptionType::kList,
                              .help = "Columns to read as text, whatever they hold; `*` is allowed."};

Spelling SpellingOf(const Options& options) {
  const std::string mark = options.String(kDecimalMark);
  if (options.Has(kDecimalMark) && mark != "." && mark != ",")
    throw options.Mistake(kDecimalMark, "'decimal_separator' must be '.' or ','");
  const std::string order =
      Lower(options.String(kDateOrder) + options.String(kDatePattern) + options.String(kTimestampPattern));
  return {mark.empty() ? '\0' : mark[0], order.starts_with('d') || order.starts_with('m') ? order[0] : '\0'};
}

}  // namespace

OptionTable ReadOptions::Table() {
  return {kSkipLines, kUnitRows, kTotals, kBlankRows, kSpaced, kDecimalMark, kDateOrder, kTextColumns};
}

ReadOptions::ReadOptions(const Options& options, Flavor flavor)
    : text_{EncodingOf(options), flavor == Flavor::kCulvert, SpellingOf(options), options.List(kTextColumns)},
      csv_(CsvDialectOf(options, flavor)),
      hive_(TextDialectOf(options, flavor)),
      xml_{.row_tag = options.String(kRowTag)},
      sheet_{options.String(kSheet), flavor == Flavor::kSeaTunnel},
      delimiter_(DelimiterOf(options)) {
  if (text_.encoding.empty() && flavor == Flavor::kSeaTunnel) text_.encoding = kUtf8;
  hive_.skip_lines = options.Integer(kSkipLines);
  if (options.Has(kSkipLines)) csv_.skip_lines = options.Integer(kSkipLines);
  if (options.Has(kUnitRows)) csv_.unit_rows = options.Integer(kUnitRows);
  if (options.Has(kSpaced)) csv_.spaced = options.Boolean(kSpaced);
  csv_.keeps_blank_rows = options.String(kBlankRows) == "keep";
  const std::string totals = options.String(kTotals);
  csv_.totals = totals == "stop" ? csv::Totals::kStop : (totals == "skip" ? csv::Totals::kSkip : csv::Totals::kKeep);
}

std::unique_ptr<InputFormat> ReadOptions::MakeFormat(Format format, const std::string& root) const {
  csv::Dialect dialect = csv_;
  switch (format) {
    case Format::kParquet:
      return parquet_file::MakeInput();
    case Format::kOrc:
      return orc_file::MakeInput();
    case Format::kAvro:
      return avro::MakeInput();
    case Format::kArrow:
    case Format::kArrowStream:
      return arrow_ipc::MakeInput();
    case Format::kBinary:
      return binary::MakeInput(root);
    case Format::kJsonLines:
    case Format::kJsonArray:
      return json_lines::MakeInput(text_);
    case Format::kXml:
      return xml::MakeInput(text_, xml_);
    case Format::kText:
      return hive_text::MakeInput(text_, hive_);
    case Format::kExcel: {
      dialect.delimiter = ',';
      dialect.nested_delimiter = delimiter_.empty() ? "\x01" : delimiter_;
      dialect.read_sheet = [sheet = sheet_](const FileInput& input) { return excel::ReadSheet(input, sheet); };
      TextSettings text = text_;
      text.spelling.decimal_mark = '\0';  // number cells always come with a point
      return csv::MakeInput(text, dialect);
    }
    case Format::kTsv:
      dialect.delimiter = '\t';
      break;
    case Format::kCsv:
      break;
  }
  return csv::MakeInput(text_, dialect);
}

}  // namespace culvert::file
