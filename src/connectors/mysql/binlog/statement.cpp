#include "connectors/mysql/binlog/statement.h"

#include <algorithm>

#include "connectors/mysql/binlog/alter_table.h"
#include "connectors/mysql/binlog/bytes.h"

namespace culvert::mysql {
namespace {

using Kind = cdc::Alteration::Kind;

cdc::Alteration Told(Kind kind, std::string reason = {}) { return {.kind = kind, .reason = std::move(reason)}; }

/// By the numbers of the collations of utf8mb3 and utf8mb4.
bool IsUtf8Collation(uint64_t id) {
  return id == 33 || id == 45 || id == 46 || id == 83 || (id >= 192 && id <= 247) || (id >= 255 && id <= 323) ||
         (id >= 2048 && id < 2560);
}

}  // namespace

LoggedStatement::LoggedStatement(std::string_view body, size_t extra) {
  enum : uint8_t { kFlags, kSqlMode, kAutoIncrement = 3, kCharset, kCatalog = 6 };
  ByteCursor cursor(body);
  cursor.Take(8);  // thread and duration
  const size_t database_size = cursor.Number(1);
  cursor.Take(2);  // error
  const size_t status_size = cursor.Number(2);
  cursor.Take(extra);
  // The variables that matter come first, and an unknown one cannot be stepped over.
  for (ByteCursor status(cursor.Take(status_size)); !status.done();) {
    const uint64_t code = status.Number(1);
    if (code == kFlags || code == kAutoIncrement) {
      status.Take(4);
    } else if (code == kSqlMode) {
      mode.bits = status.Number(8);
    } else if (code == kCatalog) {
      status.Take(status.Number(1));
    } else {
      if (code == kCharset) is_utf8 = IsUtf8Collation(status.Number(2));
      break;
    }
  }
  database = cursor.Take(database_size);
  cursor.Take(1);
  text = cursor.rest();
}

StatementReader::StatementReader(const LoggedStatement& statement, bool folds_case)
    : statement_(statement), folds_case_(folds_case), tokens_(statement.text, statement.mode) {
  if (!tokens_.TakeAll("set statement")) return;
  while (!tokens_.done() && !tokens_.Take().Is("for")) {
  }
}

bool StatementReader::TakeTable(Tokens& tokens, const TableId& table) const {
  const std::string first = tokens.TakeName();
  if (!tokens.TakeIf(".")) return Same(statement_.database, table.database) && Same(first, table.table);
  return Same(tokens.Take().text, table.table) && Same(first, table.database);
}

bool StatementReader::Mentions(const TableId& table) const {
  for (size_t at = 0; tokens_.Peek(at).kind != Token::Kind::kEnd; ++at) {
    if (!tokens_.Peek(at).is_name() || !Same(tokens_.Peek(at).text, table.table)) continue;
    const bool is_qualified = at >= 2 && tokens_.Peek(at - 1).Is(".");
    if (Same(is_qualified ? std::string_view(tokens_.Peek(at - 2).text) : statement_.database, table.database))
      return true;
  }
  return false;
}

std::optional<cdc::Alteration> StatementReader::EffectOn(const cdc::Captured& table,
                                                         const sql::ReadStyle& style) const {
  const TableId& id = table.logged.id;
  const bool drops_database = tokens_.Peek().Is("drop") && tokens_.Peek(1).Is("database schema");
  if (!drops_database && !Mentions(id)) return std::nullopt;
  Tokens tokens = tokens_;
  if (drops_database) {
    tokens.Take();
    tokens.Take();
    tokens.TakeAll("if exists");
    return Same(tokens.TakeName(), id.database) ? std::optional(Told(Kind::kGone, "was dropped")) : std::nullopt;
  }
  if (tokens.TakeIf("alter")) return AlterTable(tokens, table, style);
  if (tokens.TakeIf("truncate")) return Told(Kind::kTruncated);
  if (tokens.TakeAll("drop table") || tokens.TakeAll("drop tables")) return Told(Kind::kGone, "was dropped");
  if (tokens.TakeAll("rename table") || tokens.TakeAll("rename tables")) {
    Tokens last = tokens.SplitAtCommas().back();
    while (!last.Take().Is("to")) {
    }
    return TakeTable(last, id) ? Told(Kind::kUnknown, "was swapped for another table")
                               : Told(Kind::kGone, "was renamed");
  }
  if (tokens.TakeAll("create or replace table") && TakeTable(tokens, id)) return Told(Kind::kUnknown, "was replaced");
  if (tokens.TakeAll("repair table")) return Told(Kind::kUnknown, "was repaired");
  if (!tokens.TakeAll("drop index") || !table.has_index) return std::nullopt;
  tokens.TakeAll("if exists");
  if (EqualsIgnoreCase(tokens.TakeName(), "primary")) throw Error(Code::kData, "its primary key has been dropped");
  if (table.native.value("has_primary_key", true)) return std::nullopt;
  return Told(Kind::kUnknown, "may have lost the unique index that tells its rows apart");
}

std::optional<cdc::Alteration> StatementReader::AlterTable(Tokens& tokens, const cdc::Captured& table,
                                                           const sql::ReadStyle& style) const {
  tokens.TakeIf("online");
  const bool drops_duplicates = tokens.TakeIf("ignore");
  if (!tokens.TakeIf("table")) return std::nullopt;
  tokens.TakeAll("if exists");
  if (!TakeTable(tokens, table.logged.id)) {
    if (!tokens.Peek().Is("exchange convert") || !tokens.Peek(1).Is("partition table")) return std::nullopt;
    return Told(Kind::kUnknown, "was exchanged with a partition");
  }
  if (drops_duplicates) return Told(Kind::kUnknown, "may have lost rows to ALTER IGNORE");
  if (tokens.TakeIf("wait")) tokens.Take();
  tokens.TakeIf("nowait");
  std::optional<cdc::Alteration> alteration = ApplyClauses(tokens, table, statement_.mode, style);
  const bool is_ascii = std::ranges::all_of(statement_.text, [](char c) { return (c & 0x80) == 0; });
  if (!alteration || is_ascii || (statement_.is_utf8 && IsUtf8(statement_.text))) return alteration;
  return Told(Kind::kUnknown, "was altered by a statement that is not in UTF-8");
}

}  // namespace culvert::mysql
