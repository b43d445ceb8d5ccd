#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "api/run_context.h"
#include "data/batch.h"
#include "data/schema.h"
#include "io/local_file.h"

namespace culvert {

/// A part of a file that can be decoded alone: a range of bytes in text, of row groups in Parquet.
struct FilePiece {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t first_line = 1;
  int64_t end_line = 1;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FilePiece, begin, end, first_line, end_line)

/// The columns found in a table's files.
struct FileLayout {
  TableSchema table;
  Strings guessed;          ///< Columns whose type comes from a sample.
  bool is_sampled = false;  ///< Columns may be missing.
  bool is_declared = false;
  int64_t estimated_rows = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileLayout, table, guessed, is_sampled, is_declared, estimated_rows)

/// How to settle the columns of files that do not carry types.
struct LayoutRequest {
  std::optional<TableSchema> declared;
  std::function<std::optional<Column>(const std::string& name)> wanted;  ///< A type that spares guessing.
  bool text_is_enough = false;
  bool may_sample = false;
};

/// Reads one file, on one thread.
class FileDecoder {
 public:
  virtual ~FileDecoder() = default;

  /// The piece after `previous`, or the first; nothing at the end. Abandons the piece being read.
  virtual std::optional<FilePiece> PieceAfter(const std::optional<FilePiece>& previous) = 0;

  virtual void Start(const FilePiece& piece) = 0;

  /// The next rows of the started piece, always the same for the same piece; nothing at its end.
  virtual std::optional<CheckedBatch> Next() = 0;
};

class InputFormat {
 public:
  virtual ~InputFormat() = default;

  virtual FileLayout Describe(const RunContext& context, const std::vector<Path>& files,
                              const LayoutRequest& request) const = 0;

  /// The decoder gives the columns of `wanted`, some of those of `layout`. All arguments outlive it.
  virtual std::unique_ptr<FileDecoder> Open(const RunContext& context, const Path& file, const FileLayout& layout,
                                            const TableSchema& wanted) const = 0;
};

/// Writes one file, on one thread.
class FileEncoder {
 public:
  virtual ~FileEncoder() = default;

  virtual void Write(const arrow::RecordBatch& rows) = 0;
  /// Writes what the format needs at the end. The caller closes the file.
  virtual void End() = 0;
};

/// Makes an encoder that writes to `file`. The arguments outlive it.
using OutputFormat =
    std::function<std::unique_ptr<FileEncoder>(const RunContext& context, const TableSchema& table, DurableFile& file)>;

}  // namespace culvert
