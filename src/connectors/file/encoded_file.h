#pragma once

#include "connectors/file/encoding.h"

namespace culvert::file {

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
