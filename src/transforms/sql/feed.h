#pragma once

#include "api/transform.h"
#include "transforms/sql/database.h"

namespace culvert::duck {

/// The names of the columns that tell which input row a result row comes from begin with this.
inline constexpr std::string_view kRowColumn = "culvert_row_";

/// Shows batches to SQL as a table, without copying them. Only the columns that a query uses are converted.
class Feed {
 public:
  /// Must outlive the statements that read it.
  Feed(const std::shared_ptr<Database>& database, const TableSchema& table);
  Feed(const Feed&) = delete;
  ~Feed();

  /// What to write in FROM. If `numbered`, a last column, kRowColumn and 0, counts each batch's rows from 0.
  std::string Relation(bool numbered) const;

  /// Sets the rows that statements read from now on.
  void Show(std::shared_ptr<const KeptTable> rows) { rows_ = std::move(rows); }
  void Show(const Batch& batch);

 private:
  friend class FeedScan;

  struct Shown {
    Column column;
    Owned type;
    Owned conversion;
  };

  int64_t id_;
  Connection converter_;  ///< Not the query's own, which is busy when it asks for rows.
  std::vector<Shown> columns_;
  std::shared_ptr<const KeptTable> rows_;
};

/// Defines the table function behind Feed::Relation.
void RegisterFeedScan(Handle connection);

}  // namespace culvert::duck
