#include "connectors/file/sink_options.h"

#include <ctime>
#include <format>

#include "formats/json/json_lines.h"
#include "formats/parquet/parquet.h"

namespace culvert::file {
namespace {

constexpr auto kUnsupported = OptionRole::kUnsupported;

constexpr Option kColumns{
    .key = "sink_columns", .type = OptionType::kList, .help = "The columns to write, in this order."};
constexpr Option kRowEnd{.key = "row_delimiter", .fallback = "\n", .help = "What ends a CSV row."};
constexpr Option kCodec{.key = "compression",
                        .help = "Of Parquet pages: snappy for File, none for LocalFile.",
                        .aliases = "compress_codec",
                        .choices = "none,snappy,gzip,zstd,lz4,brotli"};
constexpr Option kDelta{
    .key = "parquet_delta_encoding",
    .type = OptionType::kBoolean,
    .fallback = "true",
    .help = "Smaller and faster numbers and times. Turn off for readers that lack it, such as Spark before 3.3.",
    .role = OptionRole::kTuning};
constexpr Option kRowsPerFile{.key = "batch_size",
                              .type = OptionType::kInteger,
                              .help = "Most rows in one file of a folder; 1000000 for LocalFile.",
                              .role = OptionRole::kTuning,
                              .min = 1};
constexpr Option kNameExpression{.key = "file_name_expression",
                                 .help = "Names of a folder's files, with `${transactionId}`, `${now}` and `${uuid}`."};
constexpr Option kNameTime{.key = "filename_time_format",
                           .fallback = "yyyy.MM.dd",
                           .help = "How `${now}` is written, with yyyy, MM, dd, HH, mm and ss."};

constexpr std::string_view kTimesHint = "times are written in ISO form, with all their digits";
constexpr std::array kRefused{
    Option{.key = "partition_by", .help = "write each partition with a job of its own", .role = kUnsupported},
    Option{.key = "date_format", .fallback = "yyyy-MM-dd", .help = kTimesHint, .role = kUnsupported},
    Option{.key = "time_format", .fallback = "HH:mm:ss", .help = kTimesHint, .role = kUnsupported},
    Option{.key = "datetime_format", .fallback = "yyyy-MM-dd HH:mm:ss", .help = kTimesHint, .role = kUnsupported},
    Option{.key = "parquet_avro_write_timestamp_as_int96",
           .fallback = "false",
           .help = "timestamps are written as INT64",
           .role = kUnsupported},
    Option{
        .key = "parquet_avro_write_fixed_as_int96", .help = "bytes are written as BYTE_ARRAY", .role = kUnsupported}};

std::string NameExpression(const Options& options, Flavor flavor) {
  std::string name = options.Has(kNameExpression)
                         ? options.String(kNameExpression)
                         : (flavor == Flavor::kCulvert ? "part-" : "T_") + std::string("${transactionId}");
  if (!name.contains("${transactionId}")) name += "_${transactionId}";  // the run finds its files by it
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::string time = ReplaceAll(options.String(kNameTime), "yyyy", std::to_string(local.tm_year + 1900));
  for (const auto& [letters, value] : {std::pair{"MM", local.tm_mon + 1},
                                       {"dd", local.tm_mday},
                                       {"HH", local.tm_hour},
                                       {"mm", local.tm_min},
                                       {"ss", local.tm_sec}}) {
    time = ReplaceAll(time, letters, std::format("{:02}", value));
  }
  name = ReplaceAll(name, "${now}", time);
  if (name.contains('/') || name.starts_with('.'))
    throw options.Mistake(kNameExpression, "a file name cannot hold '/' or start with '.'");
  return name;
}

/// Sets the format's encoder and the suffix of its files.
void ChooseOutput(const Options& options, Flavor flavor, SinkOptions& result) {
  SinkSettings& settings = result.settings;
  const bool is_seatunnel = flavor == Flavor::kSeaTunnel;
  const std::string codec = options.String(kCodec);
  if (settings.format != Format::kParquet && !codec.empty() && codec != "none") {
    throw options.Mistake(kCodec, "only Parquet files can be compressed");
  }
  settings.name_suffix = is_seatunnel ? "_0" : "";
  switch (settings.format) {
    case Format::kParquet:
      settings.output = parquet_file::MakeOutput(
          {codec.empty() ? (is_seatunnel ? "none" : "snappy") : codec, options.Boolean(kDelta)});
      settings.name_suffix += ".parquet";
      break;
    case Format::kJsonLines:
      settings.output = json_lines::MakeOutput();
      settings.name_suffix += is_seatunnel ? ".json" : ".jsonl";
      break;
    case Format::kJsonArray:
      settings.output = json_lines::MakeArrayOutput();
      settings.name_suffix += ".json";
      break;
    case Format::kCsv:
    case Format::kTsv:
      if (settings.format == Format::kTsv) result.dialect.delimiter = '\t';
      if (result.dialect.delimiter == '\0') result.dialect.delimiter = ',';
      settings.output = csv::MakeOutput(result.dialect);
      settings.name_suffix += settings.format == Format::kTsv ? ".tsv" : ".csv";
  }
}

}  // namespace

OptionTable SinkOptionTable() {
  return SharedOptions() + SaveMode::Table() +
         OptionTable{kColumns, kRowEnd, kCodec, kDelta, kRowsPerFile, kNameExpression, kNameTime} +
         OptionTable(std::from_range, kRefused) +
         IgnoredOptions(
             "tmp_path, is_enable_transaction, custom_filename, have_partition, partition_dir_expression, "
             "is_partition_field_write_in_file");
}

SinkOptions ReadSinkOptions(const Options& options, Flavor flavor) {
  SinkOptions result{
      .path = options.String(kPath), .columns = options.List(kColumns), .dialect = CsvDialectOf(options, flavor)};
  if (result.path.empty()) throw options.Mistake(kPath, "option 'path' is missing", std::string(kPath.help));
  if (result.path.starts_with("file://")) result.path.erase(0, 7);
  result.dialect.row_end = options.String(kRowEnd);
  if (result.dialect.row_end.empty()) throw options.Mistake(kRowEnd, "'row_delimiter' cannot be empty");
  SinkSettings& settings = result.settings;
  settings.single_file = flavor == Flavor::kCulvert && Path(result.path).has_extension();
  auto format = FormatOf(options, flavor);
  if (!format && settings.single_file) format = FormatOfExtension(result.path);
  if (!format && flavor == Flavor::kSeaTunnel) format = Format::kCsv;
  if (!format) {
    throw options.Mistake(kPath, std::format("cannot tell which format to write to '{}'", result.path),
                          "end the name in .csv, .tsv, .jsonl, .json or .parquet, or set the format (--format)");
  }
  settings.format = *format;
  settings.mode = SaveMode::From(options);
  if (settings.mode.data == SaveMode::Data::kUpsert || settings.mode.data == SaveMode::Data::kCustom) {
    throw options.Mistake(kPath, "files cannot be upserted into or processed with SQL",
                          "use mode create, append or replace");
  }
  settings.name_expression = NameExpression(options, flavor);
  if (!settings.single_file)
    settings.rows_per_file =
        options.Has(kRowsPerFile) || flavor == Flavor::kCulvert ? options.Integer(kRowsPerFile) : 1'000'000;
  ChooseOutput(options, flavor, result);
  return result;
}

}  // namespace culvert::file
