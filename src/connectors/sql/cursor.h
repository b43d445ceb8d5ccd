// Reading only the rows whose cursor column has moved since the last run.
//
// The newest values, from the highest less the overlap, are a window that the next run reads again. Where sinks upsert,
// that is all. For other sinks a run lists the window's rows beforehand and passes on no others from it, and the next
// run leaves those out.
#pragma once

#include "connectors/sql/splitter.h"

namespace culvert::sql {

struct CursorSettings {
  static OptionTable Table();
  explicit CursorSettings(const Options& options);
  CursorSettings() = default;

  std::string column;  ///< Empty for no cursor.
  std::optional<int64_t> overlap_micros;
  std::optional<int64_t> overlap_count;
};

/// Rows, by a hash of their values in `columns`.
struct RowList {
  Strings columns;  ///< None if there is no list.
  std::string hashes;
};

/// How far a table has been read.
struct CursorMemory {
  std::string column;
  std::optional<std::string> highest;  ///< As text; nothing until the column has had a value.
  std::string window_start;            ///< A literal.
  RowList window;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowList, columns, hashes)

inline void to_json(Json& json, const CursorMemory& memory) {
  json = {{"column", memory.column}, {"window_start", memory.window_start}, {"window", memory.window}};
  if (memory.highest) json["highest"] = *memory.highest;
}

inline void from_json(const Json& json, CursorMemory& memory) {
  memory = {.column = json.at("column"), .window_start = json.at("window_start"), .window = json.at("window")};
  if (json.contains("highest")) memory.highest = json["highest"].get<std::string>();
}

/// One table's cursor in one run.
struct CursorStep {
  RowList copied;  ///< Rows to leave out.
  CursorMemory after;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CursorStep, copied, after)

/// Narrows `scan` to what is new. `whole` has all of the table's columns, and `read` those that are copied.
CursorStep AdvanceCursor(Connection& connection, const ReadStyle& style, const CursorSettings& settings,
                         const TableSchema& whole, const TableSchema& read, const CursorMemory& before, bool may_repeat,
                         Scan& scan);

/// Leaves out the rows that another run has copied, or will.
class CursorSieve {
 public:
  CursorSieve(const CursorStep& step, const TableSchema& table);

  CheckedBatch Sift(const CheckedBatch& rows, bool is_window) const;

 private:
  struct Set {
    Set(const RowList& list, const TableSchema& table);
    std::vector<bool> Holds(const Batch& rows) const;

    std::vector<size_t> columns;
    Strings sorted_hashes;
  };

  Set copied_;
  Set window_;
};

}  // namespace culvert::sql
