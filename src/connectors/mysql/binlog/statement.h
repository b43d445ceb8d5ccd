#pragma once

#include "connectors/cdc/capture.h"
#include "connectors/mysql/binlog/tokens.h"

namespace culvert::mysql {

/// A statement in the log, with the session that ran it.
struct LoggedStatement {
  std::string_view text;
  std::string_view database;
  SqlMode mode;
  bool is_utf8 = true;  ///< The client's character set is.

  /// From the body of a query event, whose fixed part has `extra` bytes more than usual.
  LoggedStatement(std::string_view body, size_t extra);
};

/// Tells what one statement does to tables.
class StatementReader {
 public:
  /// With `folds_case`, names of tables and databases are the same in any case.
  StatementReader(const LoggedStatement& statement, bool folds_case);

  /// Whether it changes rows itself, and is not logged as the rows that it changed.
  bool writes_rows() const { return tokens_.Peek().Is("insert replace update delete load with"); }
  bool Mentions(const TableId& table) const;

  /// For any other statement. Throws Code::kData if what it does to the table cannot be followed.
  std::optional<cdc::Alteration> EffectOn(const cdc::Captured& table, const sql::ReadStyle& style) const;

 private:
  bool Same(std::string_view a, std::string_view b) const { return folds_case_ ? EqualsIgnoreCase(a, b) : a == b; }
  /// Takes a table's name, and returns whether it is this one's.
  bool TakeTable(Tokens& tokens, const TableId& table) const;
  std::optional<cdc::Alteration> AlterTable(Tokens& tokens, const cdc::Captured& table,
                                            const sql::ReadStyle& style) const;

  const LoggedStatement& statement_;
  bool folds_case_;
  Tokens tokens_;
};

}  // namespace culvert::mysql
