// What a table format must provide. The source and the sink are written once, on top of this.
#pragma once

#include <deque>

#include "connectors/lake/data_file.h"

namespace culvert::lake {

/// A file that a writer has made for a commit.
struct NewFile {
  std::string location;
  std::string hidden;
  Json entry;  ///< The format's own description.
};

/// Everything in one snapshot.
struct Change {
  enum class Removal {
    kNone,
    kMatching,  ///< The partitions that `filter` takes.
    kOwn,       ///< The files of this run.
  };

  int64_t mark = 0;  ///< Tells it from the run's other changes; 0 for one that may be made twice.
  std::vector<NewFile> files;
  Removal removal = Removal::kNone;
  Filter filter;
  Strings key;  ///< If not empty, the files came from Layout::WriteChanges.
};

/// The mark of the change that a run makes at its end.
inline constexpr int64_t kFinalMark = std::numeric_limits<int64_t>::max();

/// The first of `count` numbers that are greater than all earlier ones in this process, and than `floor`. They follow
/// the clock, in nanoseconds, so they mostly are for other processes too.
int64_t TakeNumbers(int64_t count, int64_t floor = 0);

/// How one writer puts one table's rows into files. The rows have all of the table's fields.
class Layout {
 public:
  virtual ~Layout() = default;

  /// Whether all rows are in group 0. Rows of one group may share a file.
  virtual bool has_one_group() const = 0;
  virtual std::vector<int32_t> GroupsOf(const arrow::RecordBatch& rows) = 0;
  virtual std::unique_ptr<FileWriter> Begin(int32_t group) = 0;
  /// Adds the file to `files`.
  virtual void End(int32_t group, FileWriter& file) = 0;
  virtual int64_t target_file_bytes() const = 0;

  /// In place of the calls above, for rows that are applied by key. It may leave one file open.
  virtual void WriteChanges(std::span<const Batch> batches) = 0;
  virtual void CloseChanges() = 0;
  /// All files are closed, and will be committed.
  virtual void EndEpoch() = 0;

  std::vector<NewFile> files;
};

struct Snapshot {
  int64_t id = 0;
  int64_t schema_id = 0;
};

/// Which snapshot: by default the current one.
struct Moment {
  std::optional<int64_t> id;
  std::optional<int64_t> time_ms;  ///< The one that was current then.
};

/// A table as it was when it was last loaded or changed. For one thread; its catalog outlives it.
class Table {
 public:
  virtual ~Table() = default;

  virtual Storage& storage() = 0;
  virtual std::string location() const = 0;
  virtual int64_t schema_id() const = 0;
  virtual Fields FieldsOf(int64_t schema_id) = 0;
  Fields fields() { return FieldsOf(schema_id()); }
  virtual Strings key() const = 0;
  /// Whether the table itself keeps one row for each key.
  virtual bool enforces_key() const = 0;

  /// Throws, naming the feature, if the table has one that culvert cannot read.
  virtual void CheckReadable() const = 0;
  /// Nothing if the table was empty then. Throws for a snapshot that it does not have.
  virtual std::optional<Snapshot> Find(const Moment& moment) = 0;
  /// Tasks that together give at least the rows that the filter takes, always the same ones in the same order.
  virtual std::vector<Json> PlanScan(int64_t snapshot, const Filter& filter) = 0;
  /// The snapshots after one, or from the first, up to another. The defaults of these two throw.
  virtual std::deque<int64_t> SnapshotsBetween(std::optional<int64_t> after, int64_t last);
  /// The same as PlanScan for the rows that a snapshot added. Throws if it changed others.
  virtual std::vector<Json> PlanAdded(int64_t snapshot, const Filter& filter);
  /// `fields` include those of the filter, which outlives the stream and is only used to skip rows cheaply.
  virtual RowStream Read(const Json& task, const Fields& fields, const Filter& filter) = 0;

  /// Throws, naming the feature, if the table has one that culvert's rows would break.
  virtual void CheckWritable() const = 0;
  virtual bool HasRows() = 0;
  /// The columns whose values name partitions.
  virtual Strings PartitionColumns() const = 0;
  /// Whether rows can be applied by a key that the table does not enforce.
  virtual bool can_upsert() const = 0;
  virtual bool needs_one_writer() const { return false; }
  /// Here and below the run is that of the catalog's context. `key` is empty for rows that are only added.
  virtual std::unique_ptr<Layout> MakeLayout(const Strings& key) = 0;
  /// Whether the run has made the change with this mark, or for 0 any change.
  virtual bool HasCommit(int64_t mark) = 0;
  /// Tries again while other writers come first. After an error the change may have been made.
  virtual void Commit(const Change& change) = 0;
  /// Merges small files, and with `expires` removes old snapshots. It gives way to other writers.
  virtual void Maintain(bool expires) = 0;

  /// Makes these the fields. Those with a negative id are new.
  virtual void Alter(Fields fields) = 0;
  /// Whether Alter can give a field this other type.
  virtual bool CanPromote(const Field& from, const Field& to) const = 0;
  /// Gives a field one value in all rows, by writing them again.
  virtual void Fill(const Field& field, const ArrayPtr& value) = 0;
};

/// What a new table is to be.
struct Blueprint {
  Fields fields;  ///< Without ids.
  Strings key;
  Strings partition_by;
  Properties properties;
  std::string comment;
};

/// For one thread. Of a table's id, the database and the name count.
class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual Strings TableNames(const std::string& database) = 0;
  /// Null if there is none.
  virtual std::unique_ptr<Table> Load(const TableId& id) = 0;
  /// The table that Create would make, only to look at. Throws if there can be none.
  virtual std::unique_ptr<Table> Sketch(const TableId& id, const Blueprint& blueprint) = 0;
  /// With its database, if that is missing. Does nothing if the table exists.
  virtual void Create(const TableId& id, const Blueprint& blueprint) = 0;
  virtual void Drop(const TableId& id) = 0;

  /// Throws, with a suggestion, if there is none.
  std::unique_ptr<Table> Get(const TableId& id);
};

/// A catalog of some format, as a plugin's options name it.
struct Lake {
  std::string address;   ///< Without secrets.
  std::string database;  ///< For names that have none; may hold placeholders.
  std::function<std::unique_ptr<Catalog>(const RunContext& context)> connect;
  std::function<Field(const Column& leaf)> design_leaf;  ///< See DesignField.

  /// `name` is `table` or `database.table`.
  TableId IdOf(const std::string& name) const;
};

/// For long work. Throws once the job is cancelled.
void CheckNotStopped(const RunContext& context);

/// Calls `attempt` until it returns true, with growing pauses. Throws Code::kContention after some minutes.
void RetryConflicts(const RunContext& context, const std::function<bool()>& attempt);

/// Of files of these sizes, groups that are worth merging into one: many of a like size, far below the target. So a row
/// is written again only a few times.
std::vector<std::vector<size_t>> ChooseSmallFiles(const std::vector<int64_t>& sizes, int64_t target_bytes);

}  // namespace culvert::lake
