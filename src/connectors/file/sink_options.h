#pragma once

#include "api/save_mode.h"
#include "api/sink.h"
#include "base/threads.h"
#include "connectors/file/encoding.h"
#include "connectors/file/store.h"

namespace culvert::file {

inline constexpr Option kPathTime{
    .key = "path_time_format", .fallback = "yyyyMMddHHmmss", .help = "How `${now}` is written in the path."};

/// The file sink's options.
struct SinkSettings {
  SinkSettings(const Options& options, Flavor flavor, System system);

  Flavor flavor;
  Store store;  ///< Its path may hold placeholders.
  bool single_file;
  Encoding encoding;
  SaveMode mode;
  Strings columns;  ///< Empty for all.
  std::string path_time_pattern;

  std::string name_expression;  ///< For the files of a folder.
  std::string name_time_pattern;
  bool exact_names = false;   ///< The names lack the run's id, so one writer numbers them and the run lists its own.
  int64_t rows_per_file = 0;  ///< These three are 0 for no limit.
  int64_t bytes_per_file = 0;
  Milliseconds time_per_file{};

  Strings partition_by;
  std::string partition_expression;  ///< Empty for `name=value` folders.
  bool writes_partition_columns = false;

  /// The columns that writers get: those of the files, then any that only name folders.
  Target TargetFor(const TableSchema& input, const std::string& name, Way way, Feed feed) const;
  /// Which of those are in the files.
  std::vector<int> FileColumns(const TableSchema& target) const;
  /// Sets aside the rows that the format cannot hold, and those of `errors`.
  Batch WritableRows(const Batch& batch, const std::vector<int>& file_columns, RowErrors errors,
                     RejectSink& rejects) const;
};

}  // namespace culvert::file
