#pragma once

#include "connectors/iceberg/partition_spec.h"
#include "connectors/lake/records.h"
#include "connectors/lake/table.h"

namespace culvert::iceberg {

/// One version of a table's metadata.
class Metadata {
 public:
  /// `file` is where it lies.
  explicit Metadata(Json json, std::string file = {});
  static Metadata Read(lake::Storage& storage, const std::string& file);
  static Metadata Design(const lake::Blueprint& blueprint, const std::string& location);

  const Json& json() const { return json_; }
  const std::string& file() const { return file_; }
  std::string location() const;
  std::string Property(const std::string& key, std::string_view fallback = {}) const;
  int64_t Number(const std::string& key, int64_t fallback) const;

  int64_t schema_id() const { return json_.at("current-schema-id"); }
  const Json& Schema(int64_t id) const;
  /// The latest form of a field, which may have been dropped, or lie in a struct. Nothing if there never was one.
  std::optional<Field> AnyField(int id) const;
  const Spec& SpecOf(int id) const;
  const Spec& spec() const { return SpecOf(json_.at("default-spec-id")); }

  /// Null if there is none.
  const Json* FindSnapshot(const Json& id) const;
  const Json* current() const { return FindSnapshot(lake::Member(json_, "current-snapshot-id")); }

  /// The JSON of the next version. Updates are those of the REST catalog's protocol.
  Json After(const Json& updates) const;
  /// Removes the files of the versions that `next` no longer lists, if the table asks for that.
  void RemoveEarlier(const Metadata& next, lake::Storage& storage) const;

 private:
  Json json_;
  std::string file_;
  std::map<int64_t, size_t> snapshots_;
  mutable std::map<int, Spec> specs_;
};

/// What keeps each table's current metadata. For one thread.
class Keeper {
 public:
  virtual ~Keeper() = default;

  virtual Strings TableNames(const std::string& database) = 0;
  /// `settings` gets those that the catalog has for the table's files.
  virtual std::optional<Metadata> Load(const TableId& id, lake::Properties& settings) = 0;
  virtual void Create(const TableId& id, const lake::Blueprint& blueprint) = 0;
  virtual void Drop(const TableId& id) = 0;
  /// Nothing if another writer has changed the table so that the updates no longer apply.
  virtual std::optional<Metadata> Swap(const TableId& id, const Metadata& base, const Json& updates) = 0;
};

// The arguments outlive these.
std::unique_ptr<Keeper> MakeHadoopKeeper(lake::Storage& storage, const lake::Properties& settings);
std::unique_ptr<Keeper> MakeHiveKeeper(lake::Storage& storage, const lake::Properties& settings,
                                       const RunContext& context);
std::unique_ptr<Keeper> MakeRestKeeper(const lake::Properties& settings, const RunContext& context);

}  // namespace culvert::iceberg
