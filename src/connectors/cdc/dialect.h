// What a database must provide to be followed. The source is written once, on top of this.
#pragma once

#include "connectors/cdc/log.h"
#include "connectors/cdc/settings.h"

namespace culvert::cdc {

/// What stands in the way of following, each with the statement that removes it.
class Obstacles {
 public:
  void Add(const std::string& problem, const std::string& remedy) { lines_.push_back(problem + ": " + remedy); }
  bool empty() const { return lines_.empty(); }
  std::string ToString() const { return Join(lines_, "\n  "); }
  void ThrowIfAny() const {
    if (!empty()) throw Error(Code::kAccess, "changes cannot be followed until this is done:\n  " + ToString());
  }

 private:
  Strings lines_;
};

/// A state of the database that chunks can be read in.
struct View {
  Json mark;
  /// What readers share it by. Without a name each takes a later state, and undoes what the log has had since `mark`.
  std::string name;
  std::unique_ptr<sql::Connection> holder;
};

/// A configured kind of database. Like a source, it keeps no state.
class Dialect {
 public:
  explicit Dialect(Settings settings) : settings_(std::move(settings)) {}
  virtual ~Dialect() = default;

  const Settings& settings() const { return settings_; }

  /// The server to read now.
  virtual sql::Server Reach(const RunContext& /*context*/) const { return settings_.server; }

  /// Checks settings and privileges, changing nothing. Returns Capture::native.
  virtual Json InspectServer(const RunContext& context, const sql::Server& server, Obstacles& obstacles) const = 0;
  /// Completes a table that is described as a SELECT sees it. `native` may have an `identity` that no other table has.
  virtual void InspectTable(sql::Connection& connection, const Capture& capture, Captured& table,
                            Obstacles& obstacles) const = 0;
  /// Warns of changes to the table that its log will not show.
  virtual void WarnOfGaps(sql::Connection& connection, const Captured& table) const = 0;

  /// Sees to it that changes to the tables that are not idle are logged and kept. Returns a position such that any
  /// later SELECT sees all that comes before it.
  virtual Json Mark(const RunContext& context, const sql::Server& server, const Capture& capture) const = 0;
  /// Where a run without a snapshot starts, given a Mark.
  virtual Json Start(const RunContext& context, const sql::Server& server, const Capture& capture,
                     const Json& mark) const = 0;
  /// Throws if the server has not come as far as the position.
  virtual void CheckHas(const RunContext& context, const sql::Server& server, const Json& position) const = 0;

  virtual View OpenView(const RunContext& context, const sql::Server& server, const Capture& capture) const = 0;
  /// Starts reading a chunk, in the named view if there is one, and keeps the table from being altered until EndChunk.
  /// `is_first` is for the connection's first chunk.
  virtual void BeginChunk(sql::Connection& connection, const TableId& table, const std::optional<std::string>& view,
                          bool is_first) const = 0;
  virtual void EndChunk(sql::Connection& connection, bool is_in_view) const = 0;
  /// The literal as an expression that keeps the column's type in a UNION with it.
  virtual std::string Typed(const Column& /*column*/, std::string literal) const { return literal; }

  /// Reads from the capture's position. With `to_end` it only looks, and stops where the log ends now; otherwise where
  /// the options say. Throws LostPosition.
  virtual std::unique_ptr<Log> OpenLog(const RunContext& context, const sql::Server& server, const Capture& capture,
                                       bool to_end) const = 0;

  virtual void Retire(const RunContext& /*context*/, const Capture& /*capture*/) const {}

 private:
  Settings settings_;
};

std::unique_ptr<Source> MakeSource(std::unique_ptr<Dialect> dialect);

}  // namespace culvert::cdc
