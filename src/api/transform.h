#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "api/run_context.h"
#include "base/json.h"
#include "data/batch.h"
#include "data/schema.h"

namespace culvert {

/// How a transform's output follows its input.
enum class Pace {
  kRowWise,   ///< Each row out comes from one row in. Any other inputs are lookups, read to their end first.
  kStateful,  ///< Rows out come from earlier rows too. It sees all rows, in order, and its state is checkpointed.
  kWhole,     ///< Needs all of its inputs before it gives a row.
};

/// What is known of a transform from its options alone.
struct TransformTraits {
  Strings tables;                  ///< The names by which it reads its inputs, if it names them.
  bool any_table_name = false;     ///< A single name stands for the transform's input, whatever that is called.
  bool ignores_types = false;      ///< Only moves columns and rows, so the sinks' wishes hold for its source.
  bool wants_original = false;     ///< Looks at TransformCall::original.
  std::optional<Strings> columns;  ///< If set, no input column of another name, in any case, is read or passed on.
};

/// Rows to transform.
struct TransformCall {
  const Batch& batch;
  const TableSchema& original_table;
  std::shared_ptr<arrow::RecordBatch> original;  ///< The same rows as the source gave them.
  int64_t room = 0;  ///< The job fails once more rows than this are bad, so the rest need not be tried.
};

/// What became of them. The engine carries row kinds and lines over, and leaves out dropped and bad rows.
struct Transformed {
  std::shared_ptr<arrow::RecordBatch> rows;  ///< May be null if there are none.
  /// For each of `rows`, its input row, ascending. Without it they match one to one, or the pace is not row-wise.
  std::optional<std::vector<int64_t>> from;
  std::vector<int64_t> dropped;  ///< Input rows to filter out.
  RowErrors errors;              ///< By input row.
  int64_t late = 0;              ///< Rows that a stateful transform could no longer use.
};

/// An input that has been read to its end. Any thread may read it, any number of times.
class KeptTable {
 public:
  virtual ~KeptTable() = default;

  virtual int64_t rows() const = 0;
  virtual size_t parts() const = 0;
  virtual std::vector<Batch> Read(size_t part) const = 0;
};

/// What a transform is bound to: one table from each input.
struct TransformSetup {
  RunContext context;
  std::vector<TableSchema> inputs;
  size_t stream = 0;  ///< The input whose batches Apply gets.
  Pace pace = Pace::kRowWise;
  Json learned;  ///< What its Learner found.
  /// By input, the rows of lookups and of a whole transform's inputs. Empty if only the output's columns are wanted.
  std::vector<std::shared_ptr<const KeptTable>> kept;
  std::string scratch_folder;

  const TableSchema& input() const { return inputs[stream]; }
};

/// Transforms the rows of one table, on one thread. The engine calls the functions of its pace.
class Transformer {
 public:
  virtual ~Transformer() = default;

  virtual const TableSchema& output() const = 0;

  /// Row-wise and stateful.
  virtual Transformed Apply(const TransformCall& call);

  /// Stateful: Restore takes a Snapshot before any row comes, and Flush gives what is left when the input has ended.
  virtual Json Snapshot() const;
  virtual void Restore(const Json& state);
  virtual Transformed Flush();

  /// Whole.
  virtual void Run(const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& emit);
};

/// How much of its input a Learner saw.
enum class Sight {
  kAllRows,
  kSample,     ///< If a later row needs other columns, throw Code::kOutgrown and be shown all rows.
  kBeginning,  ///< Of a stream, and perhaps no row at all: choose columns that later rows will fit.
};

/// Finds the columns of a transform whose output only the rows can tell.
class Learner {
 public:
  virtual ~Learner() = default;

  virtual RowErrors Observe(const TransformCall& call) = 0;
  /// Stored with the run, and given to Bind.
  virtual Json Finish(Sight sight) = 0;
};

/// A configured transform. Like a source or sink, it keeps no state.
class Transform {
 public:
  virtual ~Transform() = default;

  virtual TransformTraits traits() const { return {}; }

  /// `endless` is the one input that never ends, if there is one. Throws, with the reason, if that cannot work.
  virtual Pace PaceFor(std::optional<size_t> /*endless*/) const { return Pace::kRowWise; }

  /// Null if the input's columns tell the output's.
  virtual std::unique_ptr<Learner> MakeLearner(const TransformSetup& /*setup*/) const { return nullptr; }

  /// Throws Code::kJob if the inputs do not fit. The transformer copies what it needs of `setup`.
  virtual std::unique_ptr<Transformer> Bind(const TransformSetup& setup) const = 0;
};

}  // namespace culvert
