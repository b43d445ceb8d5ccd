#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "api/run_context.h"
#include "api/table_change.h"
#include "base/json.h"
#include "base/threads.h"
#include "data/batch.h"
#include "data/schema.h"

namespace culvert {

/// A part of a table that one reader reads.
struct Split {
  enum class Kind {
    kShort,       ///< Soon over; a barrier waits for its end.
    kLengthy,     ///< Of unknown length; no checkpoint starts while it is being read.
    kRepeatable,  ///< Gives the same rows every time; a barrier may fall inside it.
    kOngoing,     ///< Gives each row once, like a socket; a barrier may fall inside it, and a resume opens it anew.
    kLog,  ///< Of any of the source's tables, as each batch says; a barrier falls where the reader has a position.
  };

  size_t table = 0;
  Json spec;  ///< The source's own description.
  Kind kind = Kind::kShort;
  int64_t rows_done = 0;  ///< Of a repeatable split, the rows that the engine has passed on and will skip.
};

/// How far a source has been read.
struct SourcePosition {
  Json enumerator;
  std::vector<Split> unfinished;  ///< Handed out already, to be read before any other.
};

/// Why a log gives no more rows.
enum class Pause {
  kNone,
  kToRevise,  ///< A table has changed: the engine ends the epoch, commits it and calls Source::Revise.
  kAtStop,    ///< It has come as far as the job asked. The run stops, and keeps its state for the next one.
};

struct Idle {};
struct End {};

/// Hands out splits. The engine calls it from one thread at a time.
class Enumerator {
 public:
  virtual ~Enumerator() = default;

  /// May block on the source. Idle means that more may come later.
  virtual std::variant<Split, Idle, End> Next() = 0;

  /// The position after the splits handed out so far, or nothing inside a table that can only be read again whole.
  virtual std::optional<Json> Snapshot() const = 0;

  /// After Idle: whether it waits for Source::Revise.
  virtual bool awaits_revision() const { return false; }
};

/// Reads one split at a time, on one thread.
class Reader {
 public:
  virtual ~Reader() = default;

  /// Called at first and after each End.
  virtual void Open(const Split& split) = 0;

  /// The next rows of the open split. A reader that waits for new data answers Idle at `deadline`.
  virtual std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) = 0;

  // The rest is for splits of kind kLog.

  /// The `spec` of a split that goes on after the rows fetched so far, or nothing inside a transaction.
  virtual std::optional<Json> Position() const { return std::nullopt; }
  /// The checkpoint that holds this Position is durable, so the source may forget what came before.
  virtual void Confirm(const Json& /*position*/) {}
  virtual Pause pause() const { return Pause::kNone; }
  /// How long ago the last change that was read had been committed; zero if there is none to read.
  virtual Milliseconds lag() const { return {}; }
};

/// What a source found. It is stored with the run, and is all that enumerators and readers need besides options.
struct SourceCatalog {
  std::vector<TableSchema> tables;
  Json details;
  int64_t estimated_rows = 0;  ///< For the progress bar; 0 if unknown.
};

/// A source's tables from here on. Each keeps its index, even if it gives no more rows; new ones come last.
struct Revision {
  SourceCatalog catalog;
  Json position;                     ///< For the enumerator.
  std::vector<TableChange> changes;  ///< At most one for each table, new ones included.
};

/// What the job wants of a source's tables.
struct Wishes {
  Strings excluded_columns;
  std::optional<Strings> needed_columns;  ///< If set, columns of other names may be left out, but for the key's.
  /// For untyped input: the target's own column for a table's column, so that no type need be guessed.
  std::function<std::optional<Column>(const TableId&, const std::string& column)> target_column;
  bool text_is_enough = false;     ///< Every sink writes untyped text.
  bool may_sample = false;         ///< A wrong guess can be taken back: throw Code::kOutgrown, and be asked again.
  std::string native_system;       ///< Every sink is this system and takes its special values, such as NaN decimals.
  bool some_sink_upserts = false;  ///< Some sink stores changes by key as they come, before any checkpoint.
  bool key_is_enough = false;      ///< All do, and nothing looks at the other values of a row that is removed.

  /// Removes the excluded and the needless columns. Throws if an excluded one is in no table.
  void Exclude(std::vector<TableSchema>& tables) const;
};

/// Whether a source ends by itself.
enum class Span {
  kBounded,
  kAsJob,    ///< Ends in a batch job, and goes on in a streaming one.
  kEndless,  ///< Goes on until it is stopped, which makes its job a streaming one.
};

/// A configured source. Making one does no I/O, and it keeps no state, so any thread or process may use its own.
class Source {
 public:
  virtual ~Source() = default;

  virtual Span span() const { return Span::kBounded; }

  /// False if a row that has been read is gone, so that a crash loses the rows read since the last checkpoint.
  virtual bool can_read_again() const { return true; }

  /// Whether it reads a log of changes. Its splits then never share a key between two revisions, so several readers
  /// keep each key's order.
  virtual bool follows_log() const { return false; }

  /// Its tables, if the options alone tell them; `check` then checks the transforms against them.
  virtual std::optional<std::vector<TableSchema>> DeclaredTables() const { return std::nullopt; }

  /// Looks at the source without changing it.
  virtual SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const = 0;

  /// Throws if the source has changed so that a run which began with `catalog` cannot go on.
  virtual void CheckUnchanged(const RunContext& context, const SourceCatalog& catalog) const = 0;

  /// `position` is a Snapshot, or null at the start. `catalog` outlives the enumerator and the readers.
  virtual std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& context, const SourceCatalog& catalog,
                                                     const Json& position) const = 0;
  virtual std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const = 0;

  /// Needed by sources that follow a log; the default throws. Called before a run reads or goes on, and after each
  /// pause, but never for a preview, so it may set up what the run needs on the server. Safe to repeat. `resnapshot`
  /// names tables to read again.
  virtual Revision Revise(const RunContext& context, const SourceCatalog& catalog, const SourcePosition& position,
                          const Strings& resnapshot) const;

  /// Removes what Revise has set up, once the run is over for good.
  virtual void Retire(const RunContext& /*context*/, const SourceCatalog& /*catalog*/) const {}
};

NLOHMANN_JSON_SERIALIZE_ENUM(Split::Kind, {{Split::Kind::kShort, "short"},
                                           {Split::Kind::kLengthy, "lengthy"},
                                           {Split::Kind::kRepeatable, "repeatable"},
                                           {Split::Kind::kOngoing, "ongoing"},
                                           {Split::Kind::kLog, "log"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Split, table, spec, kind, rows_done)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourcePosition, enumerator, unfinished)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceCatalog, tables, details, estimated_rows)

}  // namespace culvert
