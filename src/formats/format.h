#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "api/run_context.h"
#include "data/batch.h"
#include "data/cells.h"
#include "data/schema.h"
#include "data/spelling.h"
#include "formats/file_input.h"
#include "io/local_file.h"

namespace culvert {

/// A part of a file that can be decoded alone: a range of bytes in text, of row groups or stripes otherwise.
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
  bool is_final = false;   ///< A value unlike the sample is a bad row, since the job cannot start again.
  bool is_tidied = false;  ///< Titles, blank rows and the like are not data.
  std::map<std::string, Spelling> spellings;  ///< Of the columns that are not in the plain one.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FileLayout, table, guessed, is_sampled, is_declared, estimated_rows,
                                                is_final, is_tidied, spellings)

/// How to settle the columns of files that do not carry types.
struct LayoutRequest {
  std::optional<TableSchema> declared;
  std::function<std::optional<Column>(const std::string& name)> wanted;  ///< A type that spares guessing.
  bool text_is_enough = false;
  bool may_sample = false;
  bool more_may_come = false;
};

/// Reads one file, on one thread: all of it, unless Start names a piece.
class FileDecoder {
 public:
  virtual ~FileDecoder() = default;

  /// Whether the two calls for pieces may be used.
  virtual bool has_pieces() const = 0;

  /// The piece after `previous`, or the first; nothing at the end. Abandons what is being read.
  virtual std::optional<FilePiece> PieceAfter(const std::optional<FilePiece>& previous) = 0;

  virtual void Start(const FilePiece& piece) = 0;

  /// The next rows, always the same for the same piece; nothing at its end.
  virtual std::optional<CheckedBatch> Next() = 0;
};

class InputFormat {
 public:
  virtual ~InputFormat() = default;

  virtual FileLayout Describe(const RunContext& context, const FileList& files, const LayoutRequest& request) const = 0;

  /// The decoder gives the columns of `wanted`, some of those of `layout`. Those two outlive it.
  virtual std::unique_ptr<FileDecoder> Open(const RunContext& context, const FileInput& input, const FileLayout& layout,
                                            const TableSchema& wanted) const = 0;
};

/// Writes one file, on one thread.
class FileEncoder {
 public:
  virtual ~FileEncoder() = default;

  virtual void Write(const arrow::RecordBatch& rows) = 0;
  /// About how many bytes the rows will add that have not reached the file yet.
  virtual int64_t held_bytes() const { return 0; }
  /// Writes what the format needs at the end. The caller closes the file.
  virtual void End() = 0;
};

/// Makes an encoder that writes to `file`. The arguments outlive it.
using OutputFormat =
    std::function<std::unique_ptr<FileEncoder>(const RunContext& context, const TableSchema& table, ByteSink& file)>;

/// Finds the values of a column that a format cannot hold. Encoders are not given their rows.
using ColumnCheck = std::function<void(const arrow::Array& values, const ColumnErrors& errors)>;

}  // namespace culvert
