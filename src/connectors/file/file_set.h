#pragma once

#include <regex>

#include "api/source.h"
#include "connectors/file/file_options.h"

namespace culvert::file {

/// The files of one table as they were found at the start of a run.
struct FileListing {
  Strings paths;
  Strings stamps;
  Format format = Format::kCsv;
  FileLayout layout;
  Strings partition_columns;  ///< Filled from `name=value` folders, not from the files' content.
};
NLOHMANN_JSON_SERIALIZE_ENUM(Format, {{Format::kCsv, "csv"},
                                      {Format::kTsv, "tsv"},
                                      {Format::kJsonLines, "jsonl"},
                                      {Format::kJsonArray, "json"},
                                      {Format::kParquet, "parquet"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileListing, paths, stamps, format, layout, partition_columns)

/// The options that choose one table's files and say how to read them.
class FileSet {
 public:
  static OptionTable Table();
  FileSet(const Options& options, Flavor flavor, const std::string& output_name);

  /// Lists the files, and returns their table.
  TableSchema Discover(const RunContext& context, const Wishes& wishes, FileListing& listing) const;

  std::unique_ptr<InputFormat> MakeFormat(Format format) const;

  /// The `name=value` folders above a file, outermost first.
  std::vector<std::pair<std::string, std::string>> PartitionsOf(const Path& file) const;

 private:
  std::vector<Path> List() const;
  Format ChooseFormat(const std::vector<Path>& files) const;

  Flavor flavor_;
  std::string path_;
  std::optional<Format> format_;
  csv::Dialect dialect_;
  std::optional<TableSchema> declared_;
  TableId id_;
  Strings read_columns_;
  Strings read_partitions_;
  std::optional<std::regex> name_filter_;
  bool parse_partitions_;
};

}  // namespace culvert::file
