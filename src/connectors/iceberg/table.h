#pragma once

#include <unordered_set>

#include "connectors/iceberg/manifest.h"

namespace culvert::iceberg {

/// The files of a snapshot.
class Files {
 public:
  void Add(const EntryPtr& entry, const Metadata& metadata);

  const Entries& data() const { return data_; }
  /// The delete files that apply to a data file; and of those, the ones that are about no other.
  Entries DeletesOf(const Entry& file) const;
  Entries OwnDeletesOf(const Entry& file) const;

 private:
  Entries data_;
  std::map<std::string, Entries> by_file_;
  std::map<std::pair<int, Values>, Entries> by_partition_;
  Entries global_;
};

/// What a snapshot changes.
struct Delta {
  std::vector<Entry> added;
  std::set<std::string> removed;
  Strings scratch;  ///< Those of the added files that were made for this attempt alone.

  /// With its own delete files.
  void Remove(const Entry& file, const Files& files);
};

/// Its methods are spread by subject over table.cpp, scan.cpp, layout.cpp, commit.cpp and maintenance.cpp.
class Table final : public lake::Table {
 public:
  Table(TableId id, Metadata metadata, Keeper& keeper, std::shared_ptr<lake::Storage> storage,
        const RunContext& context)
      : id_(std::move(id)),
        metadata_(std::move(metadata)),
        keeper_(keeper),
        storage_(std::move(storage)),
        context_(context) {}

  lake::Storage& storage() override { return *storage_; }
  std::string location() const override { return metadata_.location(); }
  int64_t schema_id() const override { return metadata_.schema_id(); }
  Fields FieldsOf(int64_t schema_id) override { return ParseSchema(metadata_.Schema(schema_id)); }
  Strings key() const override;
  bool enforces_key() const override { return false; }
  bool can_upsert() const override { return true; }

  void CheckReadable() const override;
  std::optional<lake::Snapshot> Find(const lake::Moment& moment) override;
  std::vector<Json> PlanScan(int64_t snapshot, const lake::Filter& filter) override;
  std::deque<int64_t> SnapshotsBetween(std::optional<int64_t> after, int64_t last) override;
  std::vector<Json> PlanAdded(int64_t snapshot, const lake::Filter& filter) override;
  lake::RowStream Read(const Json& task, const Fields& fields, const lake::Filter& filter) override;

  void CheckWritable() const override;
  bool HasRows() override;
  Strings PartitionColumns() const override;
  std::unique_ptr<lake::Layout> MakeLayout(const Strings& key) override;
  bool HasCommit(int64_t mark) override;
  void Commit(const lake::Change& change) override;
  void Maintain(bool expires) override;

  void Alter(Fields fields) override;
  bool CanPromote(const Field& from, const Field& to) const override;
  void Fill(const Field& field, const ArrayPtr& value) override;

  const Metadata& metadata() const { return metadata_; }
  const RunContext& context() const { return context_; }
  int64_t target_file_bytes() const;
  /// In the folder of a partition; or, for a negative `spec_id`, in the run's own.
  std::unique_ptr<lake::FileWriter> BeginFile(int spec_id, const Values& partition, Fields fields);
  /// Puts the file in its place, and adds it to the delta.
  void AddFile(lake::FileWriter& file, const Fields& fields, const Entry& like, Delta& delta, bool has_deletes = false);
  /// All that is needed to read a data file, and the request for its rows, deleted or not.
  Json TaskOf(const Entry& file, const Entries& deletes) const;
  lake::FileReader::Request RequestOf(const Json& task, Fields fields) const;
  /// The positions that the task's position deletes name, in order and without repeats.
  std::vector<int64_t> DeletedPositions(const Json& task);

 private:
  struct DeletedKeys {
    std::deque<TextColumn> storage;
    std::unordered_set<Cell> keys;
  };

  void Refresh();
  const Json& RequireSnapshot(int64_t id) const;
  std::vector<Json> Plan(const Json& snapshot, const lake::Filter& filter, bool only_added);
  std::shared_ptr<const DeletedKeys> KeysOf(const std::string& file, const Fields& key);

  std::vector<Json> Manifests();
  const Entries& LiveEntries(const Json& manifest);
  Files CurrentFiles();
  std::string MarkProperty() const;
  bool Swap(const Json& updates);
  void RemoveFiles(const lake::Change& change, const Files& files, Delta& delta);
  std::vector<Json> NextManifests(const Json& snapshot, const Delta& delta, std::vector<Entry>& gone);
  /// Returns false if another writer came first. A snapshot that `keeps_rows` only has them in other files.
  bool TryCommit(const Delta& delta, int64_t mark, bool keeps_rows = false);

  void Rewrite(const Entries& inputs, const Files& files, const std::function<lake::RowsPtr(lake::RowsPtr)>& change,
               Delta& delta);
  void Compact();
  void Expire();

  TableId id_;
  Metadata metadata_;
  Keeper& keeper_;
  std::shared_ptr<lake::Storage> storage_;
  const RunContext& context_;
  std::map<std::string, Entries> entries_;                                  ///< By manifest.
  std::map<std::string, std::shared_ptr<const DeletedKeys>> deleted_keys_;  ///< Those that the last task needed.
};

Fields PositionDeleteFields();

}  // namespace culvert::iceberg
