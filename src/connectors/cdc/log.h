#pragma once

#include <deque>

#include "connectors/cdc/capture.h"

namespace culvert::cdc {

/// The transaction that some rows come from.
struct Stamp {
  int64_t first_row = 0;
  int64_t commit_micros = 0;
  std::string position;
};

/// Changed rows of one table, with its ColumnsToRead.
struct LoggedRows {
  CheckedBatch rows;
  std::vector<Stamp> stamps;
  Strings last_key;  ///< If not empty, the snapshot already holds those of the changes whose keys are above this.
};

/// A database's log from some position. Each dialect takes its events apart; this gathers the rows into batches and
/// leaves out what the snapshot holds.
class Log {
 public:
  /// `capture` outlives it. A batch has about `most_rows` rows at most, if that is not 0.
  Log(const Capture& capture, int64_t most_rows);
  virtual ~Log() = default;

  /// Nothing at `deadline`, or soon after it, or if it is halted.
  std::optional<LoggedRows> Next(Clock::time_point deadline);

  /// After all that Next has given; nothing if the log cannot be read again from just there.
  std::optional<Json> Position() const { return ready_.empty() && CanRest() ? std::optional(Where()) : std::nullopt; }
  /// Whether it gives no more, because of alterations or because it has reached its stop.
  bool is_halted() const { return ready_.empty() && MustHalt(); }
  const std::vector<Alteration>& alterations() const { return alterations_; }
  Milliseconds lag() const;

  virtual void Confirm(const Json& /*position*/) {}
  /// Called every few seconds, to look for what the log does not tell.
  virtual void Tend() {}

 protected:
  /// Rows that wait to be decoded.
  struct Rows {
    TableSchema read;
    std::vector<int> places;               ///< For each logged column, its index in `read`, or -1.
    std::vector<std::vector<Cell>> cells;  ///< By column of `read`.
    std::vector<RowKind> kinds;
    CellStore store;
    std::vector<Stamp> stamps;
    size_t marks_passed = 0;
    int64_t transaction = -1;

    /// A copy that lives as long as the cells.
    std::string_view Keep(std::string_view bytes) { return store.emplace_back(bytes); }
  };

  /// Takes one event. Returns false if there is none for now.
  virtual bool Step(Clock::time_point deadline) = 0;
  virtual bool CanRest() const = 0;
  virtual Json Where() const = 0;
  virtual bool IsAtStop() const = 0;
  /// How many marks of the table's segments lie before the current transaction.
  virtual size_t MarksPassed(size_t table) const = 0;
  /// The current transaction's place, for users.
  virtual std::string Describe() const = 0;
  virtual ArrayPtr Decode(size_t table, const Rows& rows, size_t column, const ColumnErrors& errors) = 0;

  const Capture& capture() const { return capture_; }
  /// Whether the current transaction's changes to the table are to be read.
  bool Wants(size_t table) const;
  void BeginTransaction(int64_t commit_micros);
  /// Where to add the cells of rows that take `bytes`, for a table that is wanted.
  Rows& RowsOf(size_t table, size_t bytes);
  void EndRow(Rows& rows, RowKind kind) {
    rows.kinds.push_back(kind);
    ++waiting_rows_;
  }
  /// Decodes the table's waiting rows.
  void Flush(size_t table);
  /// Halts the log where it can next rest, if the table is wanted.
  void Alter(Alteration alteration);
  void CaughtUp() { last_commit_micros_ = 0; }
  /// An error for a table whose changes cannot be read on, with the way out.
  Error Stuck(size_t table, const std::string& what, const std::string& remedy = {}) const;

 private:
  bool MustHalt() const { return CanRest() && (!alterations_.empty() || IsAtStop()); }

  const Capture& capture_;
  int64_t most_rows_;
  std::vector<std::unique_ptr<Rows>> rows_;  ///< By table, once it has had some.
  std::vector<size_t> waiting_;
  size_t waiting_bytes_ = 0;
  int64_t waiting_rows_ = 0;
  std::deque<LoggedRows> ready_;
  std::vector<Alteration> alterations_;
  int64_t transaction_ = 0;
  int64_t commit_micros_ = 0;
  int64_t last_commit_micros_ = 0;
};

/// The server no longer has a position of its log.
class LostPosition : public Error {
 public:
  explicit LostPosition(const std::string& message)
      : Error(Code::kFailed, message + ", so changes are missing and a new snapshot is needed",
              "run the job with --resnapshot '*'; startup.mode=when_needed does that by itself") {}
};

}  // namespace culvert::cdc
