#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "api/run_context.h"
#include "api/table_change.h"
#include "base/json.h"
#include "data/batch.h"
#include "data/schema.h"

namespace culvert {

/// How rows reach a target exactly once; docs/architecture.md describes each.
enum class Way {
  kIdempotent,  ///< Written as they come; writing one twice changes nothing.
  kStaged,      ///< Written hidden, and published by Commit.
  kMarked,      ///< Spooled by the engine, and applied through a PieceLoader after the checkpoint.
  kPlain,       ///< Written as they come; a recovery repeats some.
};

/// The order in which a target needs its rows.
enum class Feed {
  kAnyOrder,
  kByKey,    ///< Rows with one key, in the source's order, through one writer.
  kInOrder,  ///< All rows in the source's order, through one writer.
};

/// Where one input table goes.
struct Target {
  std::string name;
  Way way = Way::kStaged;
  Feed feed = Feed::kAnyOrder;
  bool exactly_once = true;
  TableSchema schema;           ///< The columns that writers get; the engine casts to them. Has the key for kByKey.
  std::vector<size_t> sources;  ///< For each of those, the input column that fills it.

  /// A target that takes the input's columns as they are.
  static Target Like(const TableSchema& input, std::string name, Way way, Feed feed);
};

/// What a sink decided for a run. It is stored before any target is touched.
struct SinkPlan {
  std::vector<Target> targets;  ///< One for each input table.
  Json details;
  Strings statements;    ///< What Begin and Finish will do, for `check --connect`.
  std::string location;  ///< Where leftovers lie, if the sink's options are needed to reach them.
};

/// How a sink's inputs have changed in the middle of a run.
struct Evolution {
  std::vector<TableSchema> before;
  std::vector<TableSchema> after;    ///< The same tables, and then the new ones.
  std::vector<TableChange> changes;  ///< Of tables in `before`.
};

/// What is known of a sink from its options alone.
struct SinkTraits {
  bool single_pass = false;   ///< Cannot continue from a checkpoint: after a crash it starts again.
  bool overwrites = false;    ///< Replaces or upserts, so a batch job may start over.
  bool untyped_text = false;  ///< Writes every value as text.
  std::string system;         ///< The `native_system` of its columns.
  std::string location;       ///< See SinkPlan::location.
};

/// Takes the rows that a target refused.
class RejectSink {
 public:
  virtual ~RejectSink() = default;

  /// How many more rows may be rejected; there is no use in searching for more than one beyond that.
  virtual int64_t Room() const = 0;

  /// Call once for each transaction, also with no rows, just before it commits. Throws if they are too many.
  virtual void Add(std::span<const CheckedBatch> refused) = 0;
};

/// Writes the batches of any of the sink's tables, on one thread.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual void Write(const Batch& batch) = 0;

  /// A stream's rows have waited long enough: a writer that shows rows before a checkpoint should do so now.
  virtual void Flush() {}

  /// Makes all rows so far durable, and returns what Commit needs to publish them.
  virtual std::vector<Json> Prepare() = 0;
};

/// Applies spooled pieces of marked targets, on one thread.
class PieceLoader {
 public:
  virtual ~PieceLoader() = default;

  /// Stores the batches, all of one table, together with `mark`, or does nothing if the mark is there.
  virtual void Apply(const std::string& mark, std::span<const Batch> batches, RejectSink& rejects) = 0;
};

/// Publishes for all writers of a sink. A crash may interrupt any call, which is then made again.
class Committer {
 public:
  virtual ~Committer() = default;

  /// Creates what the run writes to, before any writer opens. Changes to the plan are stored.
  virtual void Begin() = 0;

  /// Runs once the checkpoint that holds `committables` is durable, in epoch order.
  virtual void Commit(std::span<const Json> committables) = 0;

  /// Removes what writers left that no checkpoint holds. Runs after a recovery's Commit, before writers open.
  virtual void DiscardUncommitted() = 0;

  /// Runs after the last Commit, with the rows written to each target in the whole run.
  virtual void Finish(std::span<const int64_t> rows_written) = 0;

  /// Whether a target shows rows of this run, which starting over would double.
  virtual bool HasPublished() = 0;

  /// Removes the run's hidden work, and targets that it created and left empty. With `take_back`, also the rows it
  /// published where those can be told from all others.
  virtual void Abort(bool take_back) = 0;
};

/// A configured sink. Making one does no I/O, and it keeps no state. Plans outlive what is made from them.
class Sink {
 public:
  using TableLookup = std::function<std::optional<TableSchema>(const TableId& input)>;

  virtual ~Sink() = default;

  virtual SinkTraits traits() const = 0;

  /// Finds the table that an input would be loaded into, if it exists and stays. Empty if targets have no schema.
  virtual TableLookup ExistingTables(const RunContext& /*context*/) const { return {}; }

  /// Looks at the targets without changing them, and throws if the inputs cannot go there.
  virtual SinkPlan Plan(const RunContext& context, const std::vector<TableSchema>& inputs) const = 0;

  virtual std::unique_ptr<Committer> MakeCommitter(const RunContext& context, SinkPlan& plan) const = 0;
  virtual std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                             RejectSink& rejects) const = 0;
  /// Needed by sinks that plan marked targets; the default throws.
  virtual std::unique_ptr<PieceLoader> MakePieceLoader(const RunContext& context, const SinkPlan& plan) const;

  /// Alters and creates targets, and makes `plan` fit. All rows so far are committed and no writer is open. A crash
  /// may interrupt it, and it is then called again. The default, for targets that only gather rows and need no
  /// Begin, plans again with RunContext::replans, and throws if rows would have to be taken out.
  virtual void Evolve(const RunContext& context, const Evolution& evolution, SinkPlan& plan) const;
};

/// The committer of a sink whose writers leave nothing to publish or remove.
class NothingToCommit : public Committer {
 public:
  void Begin() override {}
  void Commit(std::span<const Json> /*committables*/) override {}
  void DiscardUncommitted() override {}
  void Finish(std::span<const int64_t> /*rows_written*/) override {}
  bool HasPublished() override { return false; }
  void Abort(bool /*take_back*/) override {}
};

/// Throws if the change takes rows out of a target that cannot do so, for the reason `obstacle`.
void RefuseEmptying(const TableChange& change, const TableSchema& input, const std::string& obstacle);

/// Stores as much of `batch` as `store` takes, by halving the parts that it refuses with an error that blames rows.
/// `store` must leave nothing behind when it throws. Stops once `refused` holds more than `room` rows.
void StoreByHalving(const Batch& batch, const std::function<void(const Batch&)>& store, int64_t room,
                    std::vector<CheckedBatch>& refused);

NLOHMANN_JSON_SERIALIZE_ENUM(
    Way, {{Way::kIdempotent, "idempotent"}, {Way::kStaged, "staged"}, {Way::kMarked, "marked"}, {Way::kPlain, "plain"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Feed, {{Feed::kAnyOrder, "any"}, {Feed::kByKey, "key"}, {Feed::kInOrder, "order"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, name, way, feed, exactly_once, schema, sources)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SinkPlan, targets, details, location)

}  // namespace culvert
