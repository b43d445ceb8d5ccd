// What the sink does to whole collections: creating, replacing, and following a table's changes.

#include <algorithm>

#include "api/column_evolver.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "connectors/mongodb/load.h"
#include "connectors/store/traded_names.h"

namespace culvert::mongodb {
namespace {

using Rows = TableChange::Rows;

void ChangeAll(Client& client, const Collection& collection, std::string_view verb, Document statement) {
  const Document answer = client.Change(
      collection.database,
      collection.Command(verb).AddArray(Formatted("{}s", verb), {statement.Add("q", Document()).value()}));
  if (const Value error = answer["writeErrors"]["0"]; !error.is_null())
    throw Error(CodeOf(error["code"].integer()),
                Formatted("changing {}: {}", collection.ToString(), error["errmsg"].text()));
}

void DeleteAll(Client& client, const Collection& collection) {
  ChangeAll(client, collection, "delete", Document().AddNumber("limit", 0));
}

void UpdateAll(Client& client, const Collection& collection, std::string_view how, const Document& fields) {
  if (fields.empty()) return;
  fields.value().ForEach([&](std::string_view name, Value /*value*/) {
    if (name.contains('.') || name.starts_with('$'))
      throw Error(Code::kFailed, Formatted("MongoDB would take '{}' for a path", name),
                  "copy the table again with --resnapshot");
  });
  ChangeAll(client, collection, "update", Document().Add("u", Document().Add(how, fields)).AddFlag("multi", true));
}

class CollectionCommitter final : public NothingToCommit {
 public:
  CollectionCommitter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
      : settings_(settings),
        plan_(plan),
        loads_(plan.details.get<std::vector<Load>>()),
        client_(settings.endpoint, context.cancel) {}

  void Begin() override {
    const SaveMode& mode = settings_.mode;
    const bool recreates = mode.schema == SaveMode::Schema::kRecreate;
    for (const auto& [load, target] : std::views::zip(loads_, plan_.targets)) {
      if (!load.leads) continue;
      if (!load.is_new && !load.has_shadow() && mode.replaces())
        recreates ? Drop(client_, load.collection) : DeleteAll(client_, load.collection);
      if (load.has_shadow()) Drop(client_, load.into);
      if (!client_.Describe(load.into).empty()) continue;
      if (load.has_shadow() && !recreates) {
        CreateLike(load.into, load.collection);
        continue;
      }
      client_.Change(load.into.database, load.into.Command("create"));
      if (load.action == Load::Action::kMerge && target.schema.primary_key != Strings{kIdField})
        AddIndex(load.into, target.schema.primary_key);
    }
  }

  void Finish(std::span<const int64_t> rows_written) override {
    std::map<std::string, int64_t> rows;
    for (const auto& [target, written] : std::views::zip(plan_.targets, rows_written)) rows[target.name] += written;
    for (const Load& load : loads_) {
      if (load.has_shadow() && load.had_rows)
        settings_.mode.CheckReplacement(load.collection.ToString(), rows[load.collection.ToString()]);
    }
    for (const Load& load : loads_) {
      if (!load.has_shadow() || client_.Describe(load.into).empty()) continue;
      client_.Change("admin", Document()
                                  .AddText("renameCollection", load.into.ToString())
                                  .AddText("to", load.collection.ToString())
                                  .AddFlag("dropTarget", true));
      FailPoint("finish.published");
    }
  }

  /// Among older documents, this run's cannot be told.
  bool HasPublished() override {
    return std::ranges::any_of(
        loads_, [&](const Load& load) { return !load.has_shadow() && client_.HasDocuments(load.collection); });
  }

  void Abort(bool take_back) override {
    const bool owns_rows = take_back && settings_.mode.data == SaveMode::Data::kRefuse;
    for (const Load& load : loads_) {
      if (load.has_shadow() || (load.is_new && (owns_rows || !client_.HasDocuments(load.into))))
        Drop(client_, load.into);
    }
  }

 private:
  /// With the model's validator, collation and indexes.
  void CreateLike(const Collection& collection, const Collection& model) {
    Document command = collection.Command("create");
    const Document entry = client_.Describe(model);
    entry["options"].ForEach([&](std::string_view name, Value value) { command.Add(name, value); });
    client_.Change(collection.database, command);
    const Document answer = client_.Ask(model.database, model.Command("listIndexes"));
    std::vector<Value> indexes = answer["cursor"]["firstBatch"].items();
    std::erase_if(indexes, [](Value index) { return index["name"].text() == "_id_" || !index["clustered"].is_null(); });
    if (!indexes.empty())
      client_.Change(collection.database, collection.Command("createIndexes").AddArray("indexes", indexes));
  }

  void AddIndex(const Collection& collection, const Strings& fields) {
    Document key;
    for (const auto& field : fields) key.AddNumber(field, 1);
    const Document index = Document().Add("key", key).AddText("name", Join(fields, "_1_") + "_1");
    client_.Change(collection.database, collection.Command("createIndexes").AddArray("indexes", {index.value()}));
  }

  const SinkSettings& settings_;
  const SinkPlan& plan_;
  std::vector<Load> loads_;
  Client client_;
};

void EditDocuments(Client& client, const Collection& collection, const TableChange& change, const TableSchema& before,
                   const TableSchema& after, Inexact inexact) {
  store::RefuseTradedNames(change, before, after);
  Document renamed;
  Document added;
  Document dropped;
  for (const auto& [name, old_name] : change.renamed) renamed.AddText(old_name, name);
  for (const auto& [name, value] : change.added) {
    const EncodedColumn encoded(after.columns[after.IndexOf(name)], *value, inexact);
    if (!encoded.problem(0).empty())
      throw Error(Code::kFailed, Formatted("the default of column '{}' {}", name, encoded.problem(0)),
                  "see the option inexact");
    added.Add(name, encoded[0]);
  }
  for (const auto& name : before.ColumnNames()) {
    if (change.drops_columns && !after.Find(name) && renamed[name].is_null()) dropped.AddText(name, "");
  }
  if (change.rows == Rows::kTruncated) added.AddFlag(change.deleted_flag, true);
  UpdateAll(client, collection, "$rename", renamed);
  UpdateAll(client, collection, "$set", added);
  UpdateAll(client, collection, "$unset", dropped);
}

}  // namespace

void Drop(Client& client, const Collection& collection) {
  if (!client.Describe(collection).empty()) client.Change(collection.database, collection.Command("drop"));
}

std::unique_ptr<Committer> MakeCommitter(const SinkSettings& settings, const RunContext& context,
                                         const SinkPlan& plan) {
  return std::make_unique<CollectionCommitter>(settings, context, plan);
}

void EvolveCollections(const SinkSettings& settings, const RunContext& context, const Evolution& evolution,
                       const SinkPlan& plan) {
  Client client(settings.endpoint, context.cancel);
  const std::vector<Load> loads = plan.details;
  for (TableChange change : evolution.changes) {
    const TableSchema& after = evolution.after[change.table];
    const Load& load = loads[change.table];
    const bool is_shared = std::ranges::count(plan.targets, load.collection.ToString(), &Target::name) > 1;
    SpareOthersRows(change, after, load.collection.ToString(), is_shared, load.had_rows);
    if (change.rows != Rows::kStay && (change.rows != Rows::kTruncated || change.deleted_flag.empty())) {
      DeleteAll(client, load.into);
    } else if (after.has_changes && !is_shared) {
      EditDocuments(client, load.into, change, evolution.before[change.table], after, settings.inexact);
    }
  }
}

}  // namespace culvert::mongodb
