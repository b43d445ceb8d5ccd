#pragma once

#include <unordered_set>

#include "connectors/cdc/dialect.h"

namespace culvert::cdc {

/// Takes chunks that were read a little after a mark back to it. Between the low watermark, which is that mark, and
/// the high one, where the log ends once the reader has its snapshot, it cannot be told which changes a reader sees. So
/// rows that changed there are left out of the chunks, and come from the log as they were before.
class Rewind {
 public:
  /// Reads the log between the watermarks for the tables that are being copied.
  Rewind(const Dialect& dialect, const RunContext& context, const sql::Server& server, Capture capture,
         const Json& mark);

  CheckedBatch WithoutChanged(size_t table, const TableSchema& read, const CheckedBatch& rows) const;
  /// The changed rows as they were at the mark, of all chunks.
  std::vector<CheckedBatch> OldRows(size_t table) const;

 private:
  struct Changed {
    std::unordered_set<std::string> keys;
    std::vector<CheckedBatch> old_rows;
  };

  std::map<size_t, Changed> changed_;
};

}  // namespace culvert::cdc
