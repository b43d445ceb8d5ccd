// How rows become a file's bytes: the format, and the layers of text encoding, archive and compression below it.
#pragma once

#include "connectors/file/file_options.h"
#include "io/archive.h"

namespace culvert::file {

struct Encoding {
  static OptionTable Table();
  /// `file_name` is that of a single file, whose extensions say what the options do not; else it is empty.
  static Encoding From(const Options& options, Flavor flavor, const std::string& file_name);

  Format format = Format::kCsv;
  OutputFormat output;
  ColumnCheck check;                                   ///< May be empty.
  std::function<TypePtr(const TypePtr&)> stored_type;  ///< Empty if the format has every type.
  csv::Dialect dialect;
  bool needs_types = false;  ///< Even as CSV, it writes a typed value otherwise than its text.
  std::string charset;       ///< Empty for UTF-8.
  Archive archive = Archive::kNone;
  Codec codec = Codec::kNone;
  std::string extension;  ///< Of the format.
  std::string suffix;     ///< All extensions of a folder's files.
};

/// A file's name without the extensions of a codec and an archive.
std::string InnerName(std::string_view name);

}  // namespace culvert::file
