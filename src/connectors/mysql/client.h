#pragma once

#include <mysql.h>

#include "connectors/sql/connection.h"

namespace culvert::mysql {

using Statement = std::unique_ptr<MYSQL_STMT, decltype(&mysql_stmt_close)>;

/// A connection to MySQL or MariaDB in UTC, utf8mb4 and strict mode, whose failures become Errors.
class Client {
 public:
  /// With `silent_seconds`, a server that says nothing for so long counts as lost.
  Client(const sql::Endpoint& endpoint, const std::stop_token& cancel, unsigned silent_seconds = 0);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// Several statements may be separated by semicolons; the rows are those of the last.
  std::vector<Strings> Query(const std::string& sql);
  /// Runs a statement that stores rows. The server reports values that it changed or skipped only as warnings, so
  /// those are errors here.
  void Store(const std::string& sql);
  /// Runs LOAD DATA LOCAL. Whatever file the server asks for, it gets only what `next_text` gives, until that is empty.
  void LoadLocal(const std::string& sql, const std::function<std::string_view()>& next_text);

  Statement Prepare(const std::string& sql);
  /// The server's error for the last call.
  Error Failure() const;
  static Error Failure(unsigned number, const std::string& message);
  /// Makes further calls fail at once, where an unread result would have to be drained.
  void Abandon() const;

  /// The rows that the last Store or LoadLocal affected.
  uint64_t rows_stored() const { return rows_stored_; }
  MYSQL* handle() const { return connection_.get(); }
  bool is_mariadb() const { return mariadb_connection(handle()) != 0; }
  unsigned long version() const { return mysql_get_server_version(handle()); }
  bool allows_local_files() const { return allows_local_files_; }

 private:
  void Configure(const sql::Endpoint& endpoint);
  static int ReadLocal(void* self, char* out, unsigned size);

  std::string address_;
  std::unique_ptr<MYSQL, decltype(&mysql_close)> connection_;
  std::optional<sql::SocketWatch> watch_;
  bool allows_local_files_ = false;
  uint64_t rows_affected_ = 0;
  uint64_t rows_stored_ = 0;
  const std::function<std::string_view()>* next_text_ = nullptr;
  std::string_view unsent_;
  std::exception_ptr load_failure_;
};

std::string Quote(std::string_view name);
std::string QuoteTable(const TableId& table);
std::string QuoteAll(const Strings& names);
std::string Literal(std::string_view text);

}  // namespace culvert::mysql
