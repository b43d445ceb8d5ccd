#include "connectors/file/sink_options.h"

#include <algorithm>

#include "api/placeholders.h"
#include "base/formatted.h"
#include "connectors/file/plugins.h"
#include "data/java_time.h"
#include "formats/binary/binary.h"
#include "formats/excel/excel.h"

namespace culvert::file {
namespace {

constexpr auto kTuning = OptionRole::kTuning;

constexpr Option kColumns{
    .key = "sink_columns", .type = OptionType::kList, .help = "The columns to write, in this order."};
constexpr Option kRowsPerFile{.key = "batch_size",
                              .type = OptionType::kInteger,
                              .help = "Most rows in one file of a folder; 1000000 for SeaTunnel's plugins.",
                              .role = kTuning,
                              .aliases = "max_file_rows",
                              .min = 1};
constexpr Option kSizePerFile{
    .key = "max_file_size", .help = "Start another file at about this size, such as 128MB.", .role = kTuning};
constexpr Option kTimePerFile{.key = "max_file_age_ms",
                              .type = OptionType::kInteger,
                              .help = "Start another file after this long. Each checkpoint does too.",
                              .role = kTuning,
                              .min = 1,
                              .max = 86'400'000};
constexpr Option kNameExpression{.key = "file_name_expression",
                                 .help = "Names of a folder's files, with `${transactionId}`, `${now}` and `${uuid}`."};
constexpr Option kNameTime{
    .key = "filename_time_format", .fallback = "yyyy.MM.dd", .help = "How `${now}` is written in a name."};
constexpr Option kTransaction{
    .key = "is_enable_transaction",
    .type = OptionType::kBoolean,
    .fallback = "true",
    .help = "If false, names get no `${transactionId}` unless they ask for it. Rows still arrive exactly once."};
constexpr Option kPartitionBy{
    .key = "partition_by", .type = OptionType::kList, .help = "Columns whose values name subfolders."};
constexpr Option kPartitionExpression{
    .key = "partition_dir_expression",
    .help = "The subfolders, from `${k0}`, `${v0}`, `${k1}` and so on; by default `name=value`."};
constexpr Option kWritesPartitions{.key = "is_partition_field_write_in_file",
                                   .type = OptionType::kBoolean,
                                   .fallback = "false",
                                   .help = "Keep those columns in the files too."};

int64_t BytesOf(const Options& options, const Option& option) {
  if (!options.Has(option)) return 0;
  const std::string text = Upper(ReplaceAll(options.String(option), " ", ""));
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const Strings units{"B", "KB", "MB", "GB"};
  const auto unit = digits == text.size() ? units.begin() : std::ranges::find(units, text.substr(digits));
  const int64_t number = digits > 9 && unit != units.begin() ? 0 : ToInteger(text.substr(0, digits)).value_or(0);
  if (number == 0 || unit == units.end())
    throw options.Mistake(option, Formatted("'{}' must be a size such as 128MB", option.key));
  return number << 10 * (unit - units.begin());
}

bool NamesOneFile(const std::string& path, const Options& options, Flavor flavor) {
  return path == "-" ||
         (flavor == Flavor::kCulvert && Path(path).has_extension() && FormatOf(options, flavor) != Format::kBinary);
}

}  // namespace

OptionTable SinkOptionTable(System system) {
  return SharedOptions() + Store::Table(system) + SaveMode::Table() + Encoding::Table() +
         OptionTable{kColumns,  kRowsPerFile, kSizePerFile, kTimePerFile,         kNameExpression,  kNameTime,
                     kPathTime, kTransaction, kPartitionBy, kPartitionExpression, kWritesPartitions} +
         IgnoredOptions("tmp_path, custom_filename, have_partition, max_rows_in_memory");
}

SinkSettings::SinkSettings(const Options& options, Flavor its_flavor, System system)
    : flavor(its_flavor),
      store(options, options, system),
      single_file(NamesOneFile(store.path(), options, flavor)),
      encoding(Encoding::From(options, flavor, single_file ? BaseName(store.path()) : "")),
      mode(SaveMode::From(options)),
      columns(options.List(kColumns)),
      path_time_pattern(options.String(kPathTime)),
      name_expression(options.Has(kNameExpression)
                          ? options.String(kNameExpression)
                          : (flavor == Flavor::kCulvert ? "part-${transactionId}" : "T_${transactionId}")),
      name_time_pattern(options.String(kNameTime)),
      partition_by(options.List(kPartitionBy)),
      partition_expression(options.String(kPartitionExpression)),
      writes_partition_columns(options.Boolean(kWritesPartitions)) {
  if (mode.data == SaveMode::Data::kUpsert || mode.data == SaveMode::Data::kCustom)
    throw options.Mistake(kPath, "files cannot be upserted into or processed with SQL",
                          "use mode create, append or replace");
  const bool is_binary = encoding.format == Format::kBinary;
  if (!partition_by.empty() && (single_file || is_binary))
    throw options.Mistake(kPartitionBy, "'partition_by' needs a folder of tables", "end the path in '/'");
  if (!partition_by.empty() && !partition_expression.empty() &&
      !IsContainedPath(partition_expression.substr(0, partition_expression.find_last_not_of('/') + 1)))
    throw options.Mistake(kPartitionExpression, "'partition_dir_expression' must stay inside the folder");
  if (!mode.replace_where.empty() && (partition_by.empty() || !partition_expression.empty()))
    throw options.Mistake(kPath, "among files, replace_where replaces whole `name=value` folders",
                          "write to a folder, with the condition's columns in partition_by");
  if (!name_expression.contains("${transactionId}") && options.Boolean(kTransaction))
    name_expression += "_${transactionId}";
  exact_names = !single_file && (is_binary || !name_expression.contains("${transactionId}"));
  const std::string name = ReplaceAll(name_expression, "${now}", FormatNow(name_time_pattern));
  TimePattern::Plain(path_time_pattern);  // throws for a letter that it lacks
  if (name.contains('/') || name.starts_with('.'))
    throw options.Mistake(kNameExpression, "a file name cannot hold '/' or start with '.'");
  if (single_file || is_binary) return;
  rows_per_file = options.Has(kRowsPerFile) || flavor == Flavor::kCulvert ? options.Integer(kRowsPerFile) : 1'000'000;
  if (encoding.format == Format::kExcel && (rows_per_file == 0 || rows_per_file >= excel::kMaxRows))
    rows_per_file = excel::kMaxRows - 1;
  bytes_per_file = BytesOf(options, kSizePerFile);
  time_per_file = Milliseconds(options.Integer(kTimePerFile));
}

Target SinkSettings::TargetFor(const TableSchema& input, const std::string& name, Way way, Feed feed) const {
  Target target = Target::Like(input, name, way, feed);
  if (encoding.format == Format::kBinary) {
    target.schema.columns = binary::Table().columns;
    target.sources = input.IndexesOf(target.schema.ColumnNames());
    return target;
  }
  if (!columns.empty()) target.sources = input.IndexesOf(FillColumnPlaceholders(columns, input));
  for (const size_t index : input.IndexesOf(FillColumnPlaceholders(partition_by, input))) {
    if (!std::ranges::contains(target.sources, index)) target.sources.push_back(index);
  }
  target.schema.Project(target.sources);
  if (FileColumns(target.schema).empty())
    throw Error(Code::kJob, "every column is in partition_by, so the files would have none",
                "set is_partition_field_write_in_file = true");
  for (auto& column : target.schema.columns) {
    if (!encoding.stored_type || encoding.stored_type(column.type)->Equals(*column.type)) continue;
    column = {column.name, encoding.stored_type(column.type), column.nullable};
  }
  return target;
}

std::vector<int> SinkSettings::FileColumns(const TableSchema& target) const {
  const std::vector<size_t> partitions = target.IndexesOf(FillColumnPlaceholders(partition_by, target));
  const Strings chosen = FillColumnPlaceholders(columns, target);
  std::vector<int> kept;
  for (size_t i = 0; i < target.columns.size(); ++i) {
    const bool is_chosen =
        columns.empty() || std::ranges::any_of(chosen, [&](const std::string& name) { return target.Find(name) == i; });
    if (!std::ranges::contains(partitions, i) || (writes_partition_columns && is_chosen))
      kept.push_back(static_cast<int>(i));
  }
  return kept;
}

Batch SinkSettings::WritableRows(const Batch& batch, const std::vector<int>& file_columns, RowErrors errors,
                                 RejectSink& rejects) const {
  for (const int column : file_columns) {
    if (encoding.check) encoding.check(*batch.rows->column(column), {errors, column});
  }
  if (errors.empty()) return batch;
  const CheckedBatch checked{batch, std::move(errors)};
  rejects.Add({&checked, 1});
  return checked.GoodRows();
}

}  // namespace culvert::file
