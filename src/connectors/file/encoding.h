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

/// A file that rows are being written to.
class EncodedFile {
 public:
  /// `old`, if given, is text for the rows to follow. `encoding` and `table` outlive the object.
  EncodedFile(const Encoding& encoding, const RunContext& context, const TableSchema& table,
              std::unique_ptr<ByteSink> file, const std::string& name, ByteSource* old = nullptr);
  ~EncodedFile();

  void Write(const arrow::RecordBatch& rows) { encoder_->Write(rows); }
  /// About how large the file would be if it were closed now; too large, for formats that compress late.
  int64_t Bytes() const;
  void Close();

 private:
  std::vector<std::unique_ptr<ByteSink>> layers_;  ///< The file first.
  size_t measured_layer_ = 0;
  std::unique_ptr<FileEncoder> encoder_;
};

}  // namespace culvert::file
