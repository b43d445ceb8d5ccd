#pragma once

#include <libpq-fe.h>

#include "base/threads.h"
#include "connectors/sql/connection.h"

namespace culvert::postgres {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

/// A libpq connection in UTC, with fixed text forms, whose failures become Errors.
class Client {
 public:
  Client(const sql::Endpoint& endpoint, const std::stop_token& cancel);

  std::vector<Strings> Query(const std::string& sql);
  /// The result's description, without running the statement.
  Result Describe(const std::string& sql);

  /// Runs a COPY statement up to its data.
  void StartCopy(const std::string& sql);
  void SendCopyData(std::string_view bytes);
  void EndCopyIn();
  /// Appends the next row's message; false once the server has completed the COPY.
  bool ReceiveCopyData(std::string& out);

  /// On a replication connection, runs START_REPLICATION up to its messages.
  void StartStream(const std::string& command);
  /// Nothing at `deadline`. The bytes live until the next call.
  std::optional<std::string_view> ReceiveMessage(Clock::time_point deadline);
  void SendMessage(std::string_view bytes);

  int version() const { return PQserverVersion(connection_.get()); }
  bool in_transaction() const { return PQtransactionStatus(connection_.get()) != PQTRANS_IDLE; }

 private:
  void AwaitConnection(const sql::Endpoint& endpoint, const std::stop_token& cancel);
  Result Checked(PGresult* raw);
  /// Takes all of a statement's results, and throws if one is an error.
  void Drain();
  Error Failure(const PGresult* result) const;

  std::string address_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  std::optional<sql::SocketWatch> watch_;
  std::unique_ptr<char, decltype(&PQfreemem)> message_{nullptr, PQfreemem};
};

std::string Quote(std::string_view name);
std::string QuoteTable(const TableId& table);
std::string QuoteAll(const Strings& names);
std::string Literal(std::string_view text);

}  // namespace culvert::postgres
