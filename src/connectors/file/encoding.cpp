#include "connectors/file/encoding.h"

#include <algorithm>

#include "base/formatted.h"
#include "data/java_time.h"
#include "formats/arrow_ipc/arrow_ipc.h"
#include "formats/avro/avro.h"
#include "formats/binary/binary.h"
#include "formats/excel/excel.h"
#include "formats/json/json_lines.h"
#include "formats/orc/orc.h"
#include "formats/parquet/parquet.h"
#include "formats/patterned_times.h"
#include "formats/xml/xml.h"

namespace culvert::file {
namespace {

constexpr Option kRowEnd{.key = "row_delimiter", .fallback = "\n", .help = "What ends a row of CSV or text."};
constexpr Option kCodec{.key = "compression",
                        .help =
                            "Of a text file as a whole, or within Parquet, ORC, Avro and Arrow. File's defaults are "
                            "snappy for Parquet, zlib for ORC and deflate for Avro.",
                        .aliases = "compress_codec",
                        .choices = "none,snappy,gzip,zstd,lz4,brotli,bzip2,lzo,lzop,zlib,deflate,hadoop_snappy"};
constexpr Option kDelta{
    .key = "parquet_delta_encoding",
    .type = OptionType::kBoolean,
    .fallback = "true",
    .help = "Smaller and faster numbers and times. Turn off for readers that lack it, such as Spark before 3.3.",
    .role = OptionRole::kTuning};
constexpr Option kInt96{.key = "parquet_avro_write_timestamp_as_int96",
                        .type = OptionType::kBoolean,
                        .fallback = "false",
                        .help = "For Hive 2 and 3."};
constexpr Option kFixedAsInt96{.key = "parquet_avro_write_fixed_as_int96",
                               .help = "bytes are written as BYTE_ARRAY",
                               .role = OptionRole::kUnsupported};
constexpr Option kEscapeFormulas{.key = "escape_formulas",
                                 .type = OptionType::kBoolean,
                                 .fallback = "false",
                                 .help = "In CSV, put ' before text that a spreadsheet would run as a formula."};
constexpr Option kRootTag{.key = "xml_root_tag", .fallback = "RECORDS", .help = "The element around all rows."};

/// The codec within a file: the option's if the format has it, or else `usual`.
std::string InnerCodec(const Options& options, std::string_view choices, std::string_view usual) {
  const Strings known = SplitTrimmed(choices, ',');
  std::string codec = options.Has(kCodec) ? options.String(kCodec) : std::string(usual);
  for (const char* same : {"gzip", "zlib", "deflate"}) {
    if (std::ranges::contains(known, same) && (codec == "gzip" || codec == "zlib" || codec == "deflate")) codec = same;
  }
  if (codec == "none" || std::ranges::contains(known, codec)) return codec;
  throw options.Mistake(kCodec, Formatted("this format cannot be compressed with {}", codec),
                        "it takes " + Join(known, ", "));
}

TimePatterns PatternsOf(const Options& options) {
  for (const Option* option : {&kDatePattern, &kTimePattern, &kTimestampPattern}) {
    try {
      TimePattern::Plain(options.String(*option));
    } catch (const Error& error) {
      throw options.Mistake(*option, error.what(), error.hint());
    }
  }
  return {options.String(kDatePattern), options.String(kTimePattern), options.String(kTimestampPattern)};
}

std::string SheetName(const Options& options) {
  std::string name = options.Has(kSheet) ? options.String(kSheet) : "Sheet1";
  const bool has_control = std::ranges::any_of(name, [](unsigned char c) { return c < ' '; });
  if (name.empty() || CountCharacters(name) > 31 || has_control || name.find_first_of("[]:*?/\\") != std::string::npos)
    throw options.Mistake(kSheet, "a sheet's name has 1 to 31 characters, and none of [ ] : * ? / \\");
  return name;
}

/// Returns false for a format that is text.
bool ChooseBinaryFormat(const Options& options, Flavor flavor, Encoding& encoding) {
  const bool is_own = flavor == Flavor::kCulvert;
  switch (encoding.format) {
    case Format::kParquet:
      encoding.output =
          parquet_file::MakeOutput({InnerCodec(options, "snappy,gzip,zstd,lz4,brotli", is_own ? "snappy" : "none"),
                                    options.Boolean(kDelta), options.Boolean(kInt96)});
      return true;
    case Format::kOrc:
      encoding.output = orc_file::MakeOutput(InnerCodec(options, "zlib,snappy,zstd,lz4", is_own ? "zlib" : "none"));
      encoding.stored_type = orc_file::StoredType;
      encoding.check = orc_file::MakeCheck();
      return true;
    case Format::kAvro:
      encoding.output = avro::MakeOutput(InnerCodec(options, "deflate,snappy,zstd,bzip2", is_own ? "deflate" : "none"));
      encoding.stored_type = avro::StoredType;
      return true;
    case Format::kArrow:
    case Format::kArrowStream:
      encoding.output =
          arrow_ipc::MakeOutput(InnerCodec(options, "lz4,zstd", "none"), encoding.format == Format::kArrowStream);
      return true;
    case Format::kExcel:
      InnerCodec(options, "none", "none");
      encoding.output = WithTimePatterns(excel::MakeOutput(SheetName(options)), PatternsOf(options));
      encoding.check = excel::MakeCheck();
      return true;
    case Format::kBinary:
      InnerCodec(options, "none", "none");
      encoding.output = binary::MakeOutput();
      return true;
    default:
      return false;
  }
}

void ChooseTextFormat(const Options& options, Flavor flavor, Encoding& encoding) {
  const std::string row_end = options.String(kRowEnd);
  if (row_end.empty()) throw options.Mistake(kRowEnd, "'row_delimiter' cannot be empty");
  if (const std::string charset = EncodingOf(options); charset != kUtf8) encoding.charset = charset;
  const bool is_json = encoding.format == Format::kJsonLines || encoding.format == Format::kJsonArray;
  if (is_json) {
    encoding.output = encoding.format == Format::kJsonLines ? json_lines::MakeOutput() : json_lines::MakeArrayOutput();
  } else if (encoding.format == Format::kXml) {
    encoding.output = xml::MakeOutput({options.String(kRootTag), options.String(kRowTag), options.Boolean(kAttributes),
                                       encoding.charset.empty() ? "UTF-8" : encoding.charset});
    encoding.check = xml::MakeCheck();
  } else if (encoding.format == Format::kText) {
    hive_text::Dialect dialect = TextDialectOf(options, flavor);
    dialect.row_end = row_end;
    encoding.output = hive_text::MakeOutput(dialect);
    encoding.check = hive_text::MakeCheck(dialect);
  } else {
    csv::Dialect& dialect = encoding.dialect = CsvDialectOf(options, flavor);
    dialect.delimiter = encoding.format == Format::kTsv ? '\t' : (dialect.delimiter == '\0' ? ',' : dialect.delimiter);
    dialect.row_end = row_end;
    dialect.escapes_formulas = options.Boolean(kEscapeFormulas);
    encoding.output = csv::MakeOutput(dialect);
    encoding.needs_types = dialect.escapes_formulas || options.Has(kDatePattern) || options.Has(kTimestampPattern);
  }
  if (!is_json || flavor == Flavor::kCulvert)
    encoding.output = WithTimePatterns(std::move(encoding.output), PatternsOf(options));
  if (!options.Has(kCodec)) return;
  const auto codec = CodecCalled(options.String(kCodec));
  if (!codec)
    throw options.Mistake(kCodec, Formatted("text cannot be compressed with {}", options.String(kCodec)),
                          "it takes gzip, zstd, bzip2, lz4, snappy, hadoop_snappy and lzop");
  encoding.codec = *codec;
}

}  // namespace

std::string InnerName(std::string_view name) {
  const std::string_view plain = WithoutCodec(name);
  return std::string(ArchiveOfName(name) == Archive::kNone ? plain : plain.substr(0, plain.rfind('.')));
}

OptionTable Encoding::Table() { return {kRowEnd, kCodec, kDelta, kInt96, kFixedAsInt96, kEscapeFormulas, kRootTag}; }

Encoding Encoding::From(const Options& options, Flavor flavor, const std::string& file_name) {
  auto format = FormatOf(options, flavor);
  if (!format && FormatOfName(InnerName(file_name)) != Format::kText) format = FormatOfName(InnerName(file_name));
  if (!format && flavor == Flavor::kSeaTunnel) format = Format::kCsv;
  if (!format) {
    throw options.Mistake(
        kPath, Formatted("cannot tell which format to write to '{}'", options.String(kPath)),
        "end the name in an extension such as .csv, .jsonl, .parquet or .xlsx, or set the format (--format)");
  }
  if (options.String(kFormat) == "xls" || Lower(InnerName(file_name)).ends_with(".xls") ||
      Lower(InnerName(file_name)).ends_with(".xlsm"))
    throw options.Mistake(kPath, "workbooks are written only as .xlsx");
  const bool is_seatunnel = flavor == Flavor::kSeaTunnel;
  Encoding encoding{
      .format = *format,
      .dialect = csv::Dialect{},
      .archive = ArchiveOfName(file_name),
      .codec = Lower(file_name).ends_with(".tgz") ? Codec::kGzip : CodecOfName(file_name),
      .extension = std::string(is_seatunnel && format == Format::kJsonLines ? ".json" : ExtensionOf(*format))};
  if (const std::string kind = options.String(kArchive); kind != "none") {
    if (kind != "gz") encoding.archive = kind == "zip" ? Archive::kZip : Archive::kTar;
    if (kind.ends_with("gz")) encoding.codec = Codec::kGzip;
  }
  if (!ChooseBinaryFormat(options, flavor, encoding)) ChooseTextFormat(options, flavor, encoding);
  if (encoding.archive == Archive::kZip && encoding.codec != Codec::kNone)
    throw options.Mistake(kCodec, "a zip file cannot be compressed again");
  const std::string_view codec = culvert::ExtensionOf(encoding.codec);
  const std::string_view archive =
      encoding.archive == Archive::kNone ? "" : (encoding.archive == Archive::kZip ? ".zip" : ".tar");
  encoding.suffix = is_seatunnel && archive.empty() ? Formatted("{}{}", codec, encoding.extension)
                                                    : Formatted("{}{}{}", encoding.extension, archive, codec);
  return encoding;
}

}  // namespace culvert::file
