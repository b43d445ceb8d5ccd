// The catalog in a Hive metastore, whose clients write the metadata files themselves.
#include <algorithm>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "connectors/hive/types.h"
#include "connectors/iceberg/metadata.h"

namespace culvert::iceberg {
namespace {

using lake::Properties;
using lake::ValueOf;
using thrift::Type;
using Thrift = thrift::Value;

/// The metastore's exclusive lock on a table, which Iceberg's other writers take too.
class TableLock {
 public:
  TableLock(hive::Metastore& metastore, const TableId& id, const RunContext& context) : metastore_(metastore) {
    constexpr int kExclusive = 3, kOnTable = 2, kAcquired = 1, kAgentField = 13;
    const std::string agent = "culvert-" + context.run_id;
    const Thrift database = Thrift::Text(id.database);
    const Thrift table = Thrift::Text(id.table);
    const Thrift held = Call("show_locks", {{1, database}, {2, table}});
    for (const Thrift& lock : held[1].items) {  // of an attempt that was killed
      if (lock[kAgentField].text == agent) Call("unlock", {{1, lock[1]}});
    }
    const Thrift component = Thrift::Struct({{1, Thrift::Number(Type::kI32, kExclusive)},
                                             {2, Thrift::Number(Type::kI32, kOnTable)},
                                             {3, database},
                                             {4, table}});
    Thrift answer = Call("lock", {{1, Thrift::Structs({component})},
                                  {3, Thrift::Text(file::HadoopUser())},
                                  {4, Thrift::Text("culvert")},
                                  {5, Thrift::Text(agent)}});
    id_ = answer[1];
    lake::RetryConflicts(context, [&] {
      return answer[2].number == kAcquired || Call("check_lock", {{1, id_}})[2].number == kAcquired;
    });
  }

  /// A lock that an error leaves is released by the run's next attempt, or when it times out.
  void Release() { Call("unlock", {{1, id_}}); }

 private:
  Thrift Call(const std::string& method, Thrift::Fields request) {
    return metastore_.Call(method, {{1, Thrift::Struct(std::move(request))}});
  }

  hive::Metastore& metastore_;
  Thrift id_;
};

/// A parameter of the metastore's table names the current version.
class HiveKeeper final : public Keeper {
 public:
  HiveKeeper(lake::Storage& storage, const Properties& settings, const RunContext& context)
      : storage_(storage), warehouse_(ValueOf(settings, "warehouse")), context_(context) {}

  Strings TableNames(const std::string& database) override {
    Strings names = FindDatabase(database) ? metastore().TableNames(database) : Strings{};
    std::erase_if(names, [&](const std::string& name) { return !IsIceberg(metastore().Get({database, "", name})); });
    return names;
  }

  std::optional<Metadata> Load(const TableId& id, Properties& /*settings*/) override {
    const auto table = metastore().Find(id);
    if (!table) return std::nullopt;
    if (!IsIceberg(*table))
      throw Error(Code::kJob, Formatted("'{}' is a table of Hive's, not of Iceberg's", id.ToString()));
    return Metadata::Read(storage_, ValueOf(table->parameters(), kCurrent));
  }

  void Create(const TableId& id, const lake::Blueprint& blueprint) override {
    constexpr int kAlreadyExists = 1, kLocationField = 3;
    if (!FindDatabase(id.database)) {
      const Thrift location = warehouse_.empty()
                                  ? Thrift()
                                  : Thrift::Text(Formatted("{}/{}.db", warehouse_, lake::CheckedName(id.database)));
      metastore().Try("create_database",
                      {{1, Thrift::Struct({{1, Thrift::Text(id.database)}, {kLocationField, location}})}},
                      kAlreadyExists);
    }
    const std::string folder = FindDatabase(id.database).value_or(Thrift())[kLocationField].text;
    const Metadata first = Write(0, Metadata::Design(blueprint, JoinPath(folder, lake::CheckedName(id.table))).json());
    const Thrift serde = Thrift::Struct({{2, Thrift::Text("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe")}});
    const Thrift descriptor = Thrift::Struct({{2, Thrift::Text(first.location())},
                                              {3, Thrift::Text("org.apache.hadoop.mapred.FileInputFormat")},
                                              {4, Thrift::Text("org.apache.hadoop.mapred.FileOutputFormat")},
                                              {7, serde}});
    const Thrift record = Thrift::Struct({{1, Thrift::Text(id.table)},
                                          {2, Thrift::Text(id.database)},
                                          {3, Thrift::Text(file::HadoopUser())},
                                          {kDescriptorField, descriptor},
                                          {8, Thrift::Structs({})},
                                          {12, Thrift::Text("EXTERNAL_TABLE")}});
    metastore().Try("create_table", {{1, PointingAt(record, first)}}, kAlreadyExists);
  }

  /// Its files stay, since other tables may lie in its folder.
  void Drop(const TableId& id) override { metastore().Drop(id); }

  std::optional<Metadata> Swap(const TableId& id, const Metadata& base, const Json& updates) override {
    Metadata next = Write(ToInteger(SplitTrimmed(BaseName(base.file()), '-')[0]).value_or(0) + 1, base.After(updates));
    std::optional<TableLock> lock;
    if (!EqualsIgnoreCase(base.Property("engine.hive.lock-enabled"), "false")) lock.emplace(metastore(), id, context_);
    FailPoint("iceberg.locked");
    const bool is_swapped = Point(id, base, next);
    if (lock) lock->Release();
    if (!is_swapped) {
      storage_.Remove(next.file());
      return std::nullopt;
    }
    base.RemoveEarlier(next, storage_);
    return next;
  }

 private:
  static constexpr const char* kCurrent = "metadata_location";
  static constexpr int kDescriptorField = 7;
  static constexpr int kParametersField = 9;

  hive::Metastore& metastore() { return storage_.metastore(); }

  static bool IsIceberg(const hive::Table& table) {
    return EqualsIgnoreCase(ValueOf(table.parameters(), "table_type"), "iceberg");
  }

  std::optional<Thrift> FindDatabase(const std::string& name) {
    return metastore().Try("get_database", {{1, Thrift::Text(name)}}, /*expected=*/1);
  }

  Metadata Write(int64_t version, Json json) {
    const std::string file = Formatted("{}/metadata/{:05}-{}.metadata.json", json.at("location").get<std::string>(),
                                       version, lake::RandomUuid());
    storage_.Put(file, json.dump());
    storage_.Sync();
    return Metadata(std::move(json), file);
  }

  /// The columns are only for people who look at the metastore.
  static Thrift PointingAt(Thrift record, const Metadata& metadata) {
    Properties parameters = record[kParametersField].ToTextMap();
    if (parameters.contains(kCurrent)) parameters["previous_metadata_location"] = parameters[kCurrent];
    parameters[kCurrent] = metadata.file();
    parameters.insert({{"table_type", "ICEBERG"}, {"EXTERNAL", "TRUE"}});
    std::erase_if(parameters, [](const auto& each) { return each.first.starts_with("current-s"); });  // now outdated
    record.Set(kParametersField, Thrift::TextMap(parameters));
    std::vector<Thrift> columns;
    for (const Field& field : ParseSchema(metadata.Schema(metadata.schema_id()))) {
      const std::string type =
          field.is_nested() ? "string" : hive::Design({.name = "c", .type = field.type}).native_type;
      columns.push_back(Thrift::Struct({{1, Thrift::Text(field.name)}, {2, Thrift::Text(type)}}));
    }
    Thrift descriptor = record[kDescriptorField];
    const bool is_same = std::ranges::equal(descriptor[1].items, columns, [](const Thrift& old, const Thrift& column) {
      return EqualsIgnoreCase(old[1].text, column[1].text);
    });
    if (!is_same) descriptor.Set(1, Thrift::Structs(std::move(columns)));
    record.Set(kDescriptorField, std::move(descriptor));
    return record;
  }

  /// Metastores that know the expected value check it themselves, which makes the lock needless.
  bool Point(const TableId& id, const Metadata& base, const Metadata& next) {
    const hive::Table table = metastore().Get(id);
    if (ValueOf(table.parameters(), kCurrent) != base.file()) return false;
    const Thrift context = Thrift::Struct({{1, Thrift::TextMap({{"DO_NOT_UPDATE_STATS", "true"},
                                                                {"expected_parameter_key", kCurrent},
                                                                {"expected_parameter_value", base.file()}})}});
    const auto alter = [&](const Thrift& record) {
      metastore().Call("alter_table_with_environment_context",
                       {{1, Thrift::Text(id.database)}, {2, Thrift::Text(id.table)}, {3, record}, {4, context}});
    };
    try {
      Thrift record = PointingAt(table.record(), next);
      try {
        alter(record);
      } catch (const Error& error) {  // by default it compares columns by position
        if (!std::string_view(error.what()).contains("incompatible with the existing columns")) throw;
        record.Set(kDescriptorField, table.record()[kDescriptorField]);
        alter(record);
      }
    } catch (const Error& error) {
      if (!std::string_view(error.what()).contains("The table has been modified")) throw;
      return false;
    }
    return true;
  }

  lake::Storage& storage_;
  std::string warehouse_;
  const RunContext& context_;
};

}  // namespace

std::unique_ptr<Keeper> MakeHiveKeeper(lake::Storage& storage, const Properties& settings, const RunContext& context) {
  return std::make_unique<HiveKeeper>(storage, settings, context);
}

}  // namespace culvert::iceberg
