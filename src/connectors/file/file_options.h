// What the file source and the file sink share.
#pragma once

#include <string>

#include "api/options.h"
#include "formats/csv/csv.h"

namespace culvert::file {

/// `File` has culvert's defaults and `LocalFile` has SeaTunnel's; they are otherwise one plugin.
enum class Flavor { kCulvert, kSeaTunnel };

enum class Format { kCsv, kTsv, kJsonLines, kJsonArray, kParquet };

inline constexpr Option kPath{.key = "path", .help = "A file, a folder or, for a source, a glob."};
inline constexpr Option kFormat{.key = "format",
                                .help = "By default the path's extension says. For LocalFile, `json` is JSON Lines.",
                                .aliases = "file_format_type",
                                .choices = "csv,tsv,jsonl,ndjson,json,parquet"};

/// `path`, `format` and the options of text files.
OptionTable SharedOptions();

std::optional<Format> FormatOfExtension(const Path& path);
/// The format that the `format` option names.
std::optional<Format> FormatOf(const Options& options, Flavor flavor);
csv::Dialect CsvDialectOf(const Options& options, Flavor flavor);

/// Differs for another file at that path, or the same one after a change; empty if there is none.
std::string StampOf(const Path& path);

}  // namespace culvert::file
