#include "connectors/file/file_options.h"

#include <format>

namespace culvert::file {
namespace {

constexpr Option kDelimiter{
    .key = "delimiter",
    .help = "One character between CSV fields. File detects `,`, `;`, tab and `|` when reading.",
    .aliases = "field_delimiter"};
constexpr Option kHeader{.key = "header",
                         .type = OptionType::kBoolean,
                         .help = "Whether CSV has a line of column names: true for File, false for LocalFile.",
                         .aliases = "enable_header_write,csv_use_header_line"};
constexpr Option kNullText{
    .key = "null_text", .help = "Text that stands for NULL in CSV, beside an empty field.", .aliases = "null_format"};
constexpr Option kEncoding{.key = "encoding", .fallback = "UTF-8", .help = "Of text files.", .choices = "UTF-8,UTF8"};

std::optional<Format> FormatCalled(const std::string& name) {
  static const std::map<std::string, Format> formats = {{"csv", Format::kCsv},         {"tsv", Format::kTsv},
                                                        {"jsonl", Format::kJsonLines}, {"ndjson", Format::kJsonLines},
                                                        {"json", Format::kJsonArray},  {"parquet", Format::kParquet}};
  const auto found = formats.find(name);
  return found == formats.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

OptionTable SharedOptions() { return {kPath, kFormat, kDelimiter, kHeader, kNullText, kEncoding}; }

std::optional<Format> FormatOfExtension(const Path& path) {
  const std::string extension = Lower(path.extension().string());
  return extension.empty() ? std::nullopt : FormatCalled(extension.substr(1));
}

std::optional<Format> FormatOf(const Options& options, Flavor flavor) {
  const auto format = FormatCalled(options.String(kFormat));
  return format == Format::kJsonArray && flavor == Flavor::kSeaTunnel ? Format::kJsonLines : format;
}

csv::Dialect CsvDialectOf(const Options& options, Flavor flavor) {
  csv::Dialect dialect{.delimiter = flavor == Flavor::kSeaTunnel ? ',' : '\0',
                       .header = options.Has(kHeader) ? options.Boolean(kHeader) : flavor == Flavor::kCulvert,
                       .null_text = options.String(kNullText)};
  if (!options.Has(kDelimiter)) return dialect;
  std::string text = options.String(kDelimiter);
  if (text == "\\t" || text == "tab") text = "\t";
  if (text == "\\001") text = "\001";
  if (text == "\\|") text = "|";
  if (text.size() != 1 || std::string_view("\"\r\n\0", 4).contains(text[0])) {
    throw options.Mistake(kDelimiter, "'delimiter' must be one ASCII character other than a quote or a line break");
  }
  dialect.delimiter = text[0];
  return dialect;
}

std::string StampOf(const Path& path) {
  if (!std::filesystem::is_regular_file(path)) return {};
  return std::format("{} {}", std::filesystem::file_size(path),
                     std::filesystem::last_write_time(path).time_since_epoch().count());
}

}  // namespace culvert::file
