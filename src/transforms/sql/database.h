// DuckDB in memory, with no way to files, the network or extensions.
#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "api/run_context.h"
#include "transforms/sql/types.h"

namespace culvert::duck {

class Database {
 public:
  /// The one for queries that hold no rows. Each runs on the thread that asks.
  static std::shared_ptr<Database> Shared();

  /// One of its own, which spills to `folder` beyond the job's memory budget.
  Database(const RunContext& context, int threads, const std::string& folder);

  Handle get() const { return handle_.get(); }

 private:
  Owned handle_;
};

/// A prepared statement. The errors of this and of Connection have as their line that of the SQL, and no file.
class Statement {
 public:
  Statement(Handle connection, const std::string& sql);

  std::vector<ResultColumn> Columns() const;
  Owned TypeOfColumn(size_t index) const;

  /// Gives the result in small pieces, read as `schema`. Throws Code::kData if a value is to blame.
  void Run(const std::shared_ptr<arrow::Schema>& schema,
           const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& take) const;

 private:
  Handle connection_;
  Owned handle_;
};

/// For one thread at a time; it must outlive its statements.
class Connection {
 public:
  explicit Connection(std::shared_ptr<Database> database);
  explicit Connection(Handle database);

  Handle get() const { return handle_.get(); }

  Statement Prepare(const std::string& sql) const { return {get(), sql}; }
  void Execute(const std::string& sql) const;
  /// The values of a query of one text column.
  Strings Texts(const std::string& sql) const;
  /// While the result lives, statements fail soon after `cancel` is requested.
  [[nodiscard]] std::jthread InterruptOn(const std::stop_token& cancel) const;

 private:
  std::shared_ptr<Database> database_;
  Owned handle_;
};

}  // namespace culvert::duck
