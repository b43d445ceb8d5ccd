#include "connectors/file/file_set.h"

#include <algorithm>
#include <format>

#include "api/declared_schema.h"
#include "base/url.h"
#include "formats/json/json_lines.h"
#include "formats/parquet/parquet.h"

namespace culvert::file {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGlobSigns = "*?[{";

constexpr Option kSkipLines{.key = "skip_header_row_number",
                            .type = OptionType::kInteger,
                            .fallback = "0",
                            .help = "Lines to skip at the top of each CSV file."};
constexpr Option kReadColumns{
    .key = "read_columns", .type = OptionType::kList, .help = "The columns to read, in this order."};
constexpr Option kParsePartitions{.key = "parse_partition_from_path",
                                  .type = OptionType::kBoolean,
                                  .fallback = "true",
                                  .help = "Make a text column of each `name=value` folder."};
constexpr Option kReadPartitions{
    .key = "read_partitions", .type = OptionType::kList, .help = "Read only files whose path contains one of these."};
constexpr Option kNameFilter{.key = "file_filter_pattern",
                             .help = "Read only files whose whole name matches this regular expression."};
constexpr Option kCodec{
    .key = "compress_codec", .fallback = "none", .help = "unpack the files first", .role = OptionRole::kUnsupported};
constexpr Option kArchiveCodec{.key = "archive_compress_codec",
                               .fallback = "none",
                               .help = "unpack the files first",
                               .role = OptionRole::kUnsupported};
constexpr Option kWatch{.key = "watch",
                        .fallback = "false",
                        .help = "files are read once; run the job again for new ones",
                        .role = OptionRole::kUnsupported};

/// The part of a path before any glob sign, up to a whole folder.
Path FixedPart(const std::string& path) {
  const size_t sign = path.find_first_of(kGlobSigns);
  if (sign == std::string::npos || fs::exists(path)) return fs::absolute(path).lexically_normal();
  return fs::absolute(path.substr(0, sign) + "x").lexically_normal().parent_path();
}

}  // namespace

OptionTable FileSet::Table() {
  return SharedOptions() +
         OptionTable{kSchemaOption, kSkipLines,    kReadColumns, kParsePartitions, kReadPartitions, kNameFilter,
                     kCodec,        kArchiveCodec, kWatch} +
         IgnoredOptions("date_format, datetime_format, time_format");
}

FileSet::FileSet(const Options& options, Flavor flavor, const std::string& output_name)
    : flavor_(flavor),
      path_(options.String(kPath)),
      format_(FormatOf(options, flavor)),
      dialect_(CsvDialectOf(options, flavor)),
      id_{.table = output_name},
      read_columns_(options.List(kReadColumns)),
      read_partitions_(options.List(kReadPartitions)),
      parse_partitions_(options.Boolean(kParsePartitions)) {
  if (path_.empty()) throw options.Mistake(kPath, "option 'path' is missing", std::string(kPath.help));
  if (path_.starts_with("file://")) path_.erase(0, 7);
  dialect_.skip_lines = options.Integer(kSkipLines);
  if (const ConfigNode* schema = options.Node(kSchemaOption)) {
    id_ = ParseDeclaredName(*schema, output_name);
    if (schema->Find("fields") != nullptr || schema->Find("columns") != nullptr || schema->Find("table") == nullptr) {
      declared_ = ParseDeclaredSchema(*schema, output_name);
    }
  }
  try {
    if (options.Has(kNameFilter)) name_filter_.emplace(options.String(kNameFilter));
  } catch (const std::regex_error& error) {
    throw options.Mistake(kNameFilter,
                          std::format("'file_filter_pattern' is not a regular expression: {}", error.what()));
  }
}

std::vector<Path> FileSet::List() const {
  std::vector<Path> files;
  const std::vector<Path> matches = fs::exists(path_) ? std::vector<Path>{path_} : ExpandGlob(path_);
  if (matches.empty()) {
    Strings neighbours;
    for (const auto& entry : ListFolder(fs::absolute(path_).parent_path())) neighbours.push_back(entry.filename());
    throw Error(Code::kJob, std::format("there is no file or folder '{}'", path_),
                DidYouMean(Path(path_).filename().string(), neighbours));
  }
  for (const auto& match : matches) {
    if (!fs::is_directory(match) && !fs::is_regular_file(match)) {
      throw Error(Code::kJob, std::format("'{}' is not an ordinary file", match.string()),
                  "save its content to a file first");
    }
    files.append_range(fs::is_directory(match) ? ListVisibleFiles(match) : std::vector{match});
  }
  std::erase_if(files, [&](const Path& file) {
    const auto in_path = [&](const std::string& part) { return file.string().contains(part); };
    return fs::file_size(file) == 0 || (name_filter_ && !std::regex_match(file.filename().string(), *name_filter_)) ||
           (!read_partitions_.empty() && std::ranges::none_of(read_partitions_, in_path));
  });
  for (auto& file : files) file = fs::absolute(file).lexically_normal();
  return files;
}

Format FileSet::ChooseFormat(const std::vector<Path>& files) const {
  if (format_) return *format_;
  const auto format = files.empty() ? Format::kCsv : FormatOfExtension(files[0]);
  for (const auto& file : files) {
    if (format && FormatOfExtension(file) == format) continue;
    throw Error(Code::kJob,
                std::format("cannot tell the format of '{}'{}", file.string(),
                            format ? ", which is unlike the files before it" : ""),
                "set the source's format (--from-option format=csv), or choose files with a glob");
  }
  return format.value_or(Format::kCsv);
}

std::unique_ptr<InputFormat> FileSet::MakeFormat(Format format) const {
  if (format == Format::kParquet) return parquet_file::MakeInput();
  if (format == Format::kJsonLines || format == Format::kJsonArray) return json_lines::MakeInput();
  csv::Dialect dialect = dialect_;
  if (format == Format::kTsv) dialect.delimiter = '\t';
  return csv::MakeInput(dialect);
}

std::vector<std::pair<std::string, std::string>> FileSet::PartitionsOf(const Path& file) const {
  std::vector<std::pair<std::string, std::string>> partitions;
  if (!parse_partitions_) return partitions;
  const Path folders = flavor_ == Flavor::kSeaTunnel ? file : file.lexically_relative(FixedPart(path_));
  for (const std::string folder : folders.parent_path()) {
    const size_t equals = folder.find('=');
    if (equals != std::string::npos && equals > 0)
      partitions.emplace_back(folder.substr(0, equals), PercentDecode(folder.substr(equals + 1)));
  }
  return partitions;
}

TableSchema FileSet::Discover(const RunContext& context, const Wishes& wishes, FileListing& listing) const {
  const std::vector<Path> files = List();
  if (files.empty() && !declared_ && flavor_ == Flavor::kCulvert) {
    throw Error(Code::kJob, std::format("'{}' is empty, so its columns are unknown", path_),
                "declare them with the schema option");
  }
  for (const auto& file : files) {
    listing.paths.push_back(file);
    listing.stamps.push_back(StampOf(file));
  }
  TableId id = id_;
  if (id.table.empty()) {
    const Path fixed = FixedPart(path_);
    id.table = fs::is_regular_file(fixed) ? fixed.stem() : (fixed / "").parent_path().filename();
  }
  const auto wanted = [&](const std::string& name) {
    return wishes.target_column ? wishes.target_column(id, name) : std::nullopt;
  };
  listing.format = ChooseFormat(files);
  listing.layout = MakeFormat(listing.format)
                       ->Describe(context, files, {declared_, wanted, wishes.text_is_enough, wishes.may_sample});
  TableSchema table = listing.layout.table;
  table.id = id;
  if (table.columns.empty()) table.columns.push_back({"content", arrow::utf8()});
  if (!read_columns_.empty()) table.Project(table.IndexesOf(read_columns_));
  for (const auto& file : files) {
    for (const auto& name : std::views::keys(PartitionsOf(file))) {
      if (table.Find(name) || listing.layout.table.Find(name)) continue;
      listing.partition_columns.push_back(name);
      table.columns.push_back({name, arrow::utf8()});
    }
  }
  return table;
}

}  // namespace culvert::file
