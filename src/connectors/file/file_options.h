// What the file source and the file sink share.
#pragma once

#include <optional>
#include <string>

#include "api/options.h"
#include "formats/csv/csv.h"
#include "formats/hive_text/hive_text.h"

namespace culvert::file {

/// `File` has culvert's defaults, and `LocalFile` and its siblings have SeaTunnel's; they are otherwise one plugin.
enum class Flavor { kCulvert, kSeaTunnel };

enum class Format {
  kCsv,
  kTsv,
  kJsonLines,
  kJsonArray,
  kParquet,
  kText,
  kOrc,
  kAvro,
  kArrow,
  kArrowStream,
  kExcel,
  kXml,
  kBinary
};
NLOHMANN_JSON_SERIALIZE_ENUM(Format, {{Format::kCsv, "csv"},
                                      {Format::kTsv, "tsv"},
                                      {Format::kJsonLines, "jsonl"},
                                      {Format::kJsonArray, "json"},
                                      {Format::kParquet, "parquet"},
                                      {Format::kText, "text"},
                                      {Format::kOrc, "orc"},
                                      {Format::kAvro, "avro"},
                                      {Format::kArrow, "arrow"},
                                      {Format::kArrowStream, "arrows"},
                                      {Format::kExcel, "excel"},
                                      {Format::kXml, "xml"},
                                      {Format::kBinary, "binary"}})

/// Stands for NULL in a partition folder's name.
inline constexpr std::string_view kNullPartition = "__HIVE_DEFAULT_PARTITION__";

// Some options that shape data have the role kTuning, since saved runs exist whose fingerprints lack them.
inline constexpr Option kPath{.key = "path",
                              .help =
                                  "A file, a folder or, for a source, a glob; `-` is standard input or output. File "
                                  "also takes s3://, oss://, hdfs:// and webhdfs://."};
inline constexpr Option kFormat{
    .key = "format",
    .help = "By default the path's extension says. For SeaTunnel's plugins, `json` is JSON Lines.",
    .aliases = "file_format_type",
    .choices = "csv,tsv,text,jsonl,ndjson,json,parquet,orc,avro,arrow,arrows,excel,xlsx,xls,xml,binary"};
inline constexpr Option kDelimiter{
    .key = "delimiter",
    .help = "Between fields: one character for CSV, where File detects it, and any text for `text`.",
    .aliases = "field_delimiter"};
inline constexpr Option kHeader{
    .key = "header",
    .type = OptionType::kBoolean,
    .help = "Whether CSV or a sheet has a row of column names: true for File, false for the others.",
    .aliases = "enable_header_write,csv_use_header_line"};
inline constexpr Option kSheet{.key = "sheet_name", .help = "Of a workbook."};
inline constexpr Option kRowTag{
    .key = "xml_row_tag", .help = "The element of each row: RECORD when writing, the root's children when reading."};
inline constexpr Option kAttributes{.key = "xml_use_attr_format",
                                    .type = OptionType::kBoolean,
                                    .fallback = "false",
                                    .help = "Write values as attributes. Both forms are read."};
inline constexpr Option kArchive{.key = "archive_compress_codec",
                                 .fallback = "none",
                                 .help = "The kind of archive, if the extension does not say.",
                                 .role = OptionRole::kTuning,
                                 .choices = "none,zip,tar,tar_gz,gz"};
inline constexpr Option kDatePattern{
    .key = "date_format", .help = "Of dates in text, such as dd/MM/yyyy.", .role = OptionRole::kTuning};
inline constexpr Option kTimePattern{
    .key = "time_format", .help = "Of times in text, such as HH:mm:ss.", .role = OptionRole::kTuning};
inline constexpr Option kTimestampPattern{
    .key = "datetime_format", .help = "Of timestamps in text, such as yyyyMMddHHmmss.", .role = OptionRole::kTuning};

/// The options above, and those of text.
OptionTable SharedOptions();

/// By the extension before any codec's.
std::optional<Format> FormatOfName(std::string_view name);
std::optional<Format> FormatCalled(std::string_view name);
/// The format that the `format` option names.
std::optional<Format> FormatOf(const Options& options, Flavor flavor);
/// With its dot.
std::string_view ExtensionOf(Format format);
/// Whether files of the format are text that can be cut between records, and added to.
bool HasLines(Format format);

/// Throws unless the delimiter suits CSV.
csv::Dialect CsvDialectOf(const Options& options, Flavor flavor);
hive_text::Dialect TextDialectOf(const Options& options, Flavor flavor);
/// The delimiter with its escapes undone; empty if it is not set.
std::string DelimiterOf(const Options& options);
/// Empty if it is not set.
std::string EncodingOf(const Options& options);

}  // namespace culvert::file
