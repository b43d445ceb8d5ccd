// A run's work folder holds the files that are being written (`open/`), the lists of those that wait for the end of the
// run (`waiting/`), and a file `begun` from its first commit until it has finished.
#include <algorithm>

#include "api/first_targets.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/log.h"
#include "connectors/lake/records.h"
#include "connectors/lake/sink.h"
#include "data/binary_text.h"

namespace culvert::lake {
namespace {

NewFile FromCommittable(const Json& item) {
  return {item.at("location"), item.at("hidden"),
          Unpack(DecodeBase64(item.at("entry").get<std::string>()).value_or(""))};
}

/// In the order in which they were written.
std::vector<NewFile> WaitingFiles(Table& table, const std::string& run_id) {
  const std::string folder = WorkFolder(table.location(), run_id) + "/waiting";
  std::vector<NewFile> files;
  for (const std::string& name : table.storage().List(folder, FileSystem::Depth::kVisible)) {
    for (const Json& item : Json::parse(table.storage().Read(JoinPath(folder, name))))
      files.push_back(FromCommittable(item));
  }
  return files;
}

void DiscardOpenFiles(Table& table, const std::string& run_id) {
  const auto [files, path] = table.storage().Locate(WorkFolder(table.location(), run_id) + "/open");
  files->DiscardFolder(path);
}

class LakeCommitter final : public Committer {
 public:
  LakeCommitter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
      : settings_(settings), context_(context), plan_(plan) {}

  void Begin() override {
    for (const size_t target : FirstTargets(plan_)) {
      const Load load = plan_.details[target];
      if (settings_.mode.schema == SaveMode::Schema::kRecreate) catalog().Drop(IdOf(target));
      if (load.creates) catalog().Create(IdOf(target), DesignTable(settings_, load.input));
      if (settings_.replaces_rows() && !settings_.waits(context_) && TableOf(target).HasRows())
        TableOf(target).Commit({.removal = Change::Removal::kMatching});
    }
    for (size_t target = 0; settings_.adds_columns && target < plan_.targets.size(); ++target) {
      Table& table = TableOf(target);
      const Fields fields = WithColumnsOf(settings_, table.fields(), plan_.details[target].at("input"));
      if (fields.size() > table.fields().size()) table.Alter(fields);
    }
  }

  void Commit(std::span<const Json> committables) override {
    std::map<std::string, Json> by_table;
    for (const Json& item : committables) by_table[plan_.targets[item.at("target")].name].push_back(item);
    for (const auto& [name, items] : by_table) {
      try {
        CommitTo(items[0].at("target"), items);
      } catch (...) {
        throw CurrentError().Within(Formatted("committing to '{}'", name));
      }
    }
    has_committed_ |= !committables.empty();
  }

  void DiscardUncommitted() override {
    has_committed_ = true;
    for (const size_t target : FirstTargets(plan_)) DiscardOpenFiles(TableOf(target), context_.run_id);
  }

  void Finish(std::span<const int64_t> rows_written) override {
    std::map<std::string, int64_t> rows;
    for (const auto& [target, count] : std::views::zip(plan_.targets, rows_written)) rows[target.name] += count;
    const bool replaces = settings_.replaces_rows() && settings_.waits(context_);
    for (const size_t target : FirstTargets(plan_)) {
      const std::string& name = plan_.targets[target].name;
      if (replaces && TableOf(target).HasRows()) settings_.mode.CheckReplacement(name, rows[name]);
    }
    for (const size_t target : FirstTargets(plan_)) {
      Table& table = TableOf(target);
      if (settings_.waits(context_) && !table.HasCommit(kFinalMark)) {
        const Change change{.mark = kFinalMark,
                            .files = WaitingFiles(table, context_.run_id),
                            .removal = replaces ? Change::Removal::kMatching : Change::Removal::kNone,
                            .filter = Filter(settings_.mode.replace_where, table.fields()),
                            .key = plan_.targets[target].schema.primary_key};
        if (!change.files.empty() || (replaces && table.HasRows())) table.Commit(change);
        FailPoint("lake.committed");
      }
      ClearWork(table, context_.run_id);
    }
  }

  bool HasPublished() override {
    return std::ranges::any_of(FirstTargets(plan_), [&](size_t target) {
      const auto table = catalog().Load(IdOf(target));
      return table != nullptr && (table->HasCommit(0) || table->storage().Exists(BegunFile(*table)));
    });
  }

  void Abort(bool take_back) override {
    for (const size_t target : FirstTargets(plan_)) {
      const auto table = catalog().Load(IdOf(target));
      if (table == nullptr) continue;
      const Load load = plan_.details[target];
      if (!table->HasCommit(kFinalMark)) {
        for (const NewFile& file : WaitingFiles(*table, context_.run_id)) table->storage().Remove(file.location);
      }
      // Rows that took the place of others cannot be told from them.
      if (take_back && !settings_.replaces_rows() && (load.key.empty() || !load.had_rows) && table->HasCommit(0))
        table->Commit({.removal = Change::Removal::kOwn});
      ClearWork(*table, context_.run_id);
      if (load.creates && !table->Find({})) catalog().Drop(IdOf(target));
    }
  }

 private:
  const TableId& IdOf(size_t target) const { return plan_.targets[target].schema.id; }
  std::string BegunFile(const Table& table) const { return WorkFolder(table.location(), context_.run_id) + "/begun"; }

  Catalog& catalog() {
    if (catalog_ == nullptr) catalog_ = settings_.lake.connect(context_);
    return *catalog_;
  }

  Table& TableOf(size_t target) {
    auto& table = tables_[plan_.targets[target].name];
    if (table == nullptr) table = catalog().Get(IdOf(target));
    return *table;
  }

  void CommitTo(size_t target, const Json& items) {
    Table& table = TableOf(target);
    Storage& storage = table.storage();
    Change change{.key = plan_.targets[target].schema.primary_key};
    for (const Json& item : items) {
      change.mark = std::max<int64_t>(change.mark, item.at("mark"));
      change.files.push_back(FromCommittable(item));
    }
    const bool waits = settings_.waits(context_);
    if (!waits && context_.recovered && !has_committed_ && table.HasCommit(change.mark)) return;
    if (waits) {  // before its files appear, so that Abort knows them
      storage.Replace(Formatted("{}/waiting/{}", WorkFolder(table.location(), context_.run_id), change.mark),
                      items.dump());
    } else if (begun_.insert(&table).second) {
      storage.Replace(BegunFile(table), "");
    }
    for (const NewFile& file : change.files) Publish(storage, file.hidden, file.location);
    storage.Sync();
    FailPoint("lake.published");
    if (waits) return;
    table.Commit(change);
    FailPoint("lake.committed");
    if (!settings_.compacts || !(context_.streaming || (!change.key.empty() && plan_.details[target].at("had_rows"))))
      return;
    try {
      table.Maintain(/*expires=*/context_.streaming);
    } catch (const Error& error) {  // such as a file that another writer's maintenance has removed
      if (error.retryable()) throw;
      LogWarning("'{}' could not be compacted this time: {}", plan_.targets[target].name, error.Describe());
    }
    FailPoint("lake.maintained");
  }

  const SinkSettings& settings_;
  RunContext context_;
  const SinkPlan& plan_;
  std::unique_ptr<Catalog> catalog_;
  std::map<std::string, std::unique_ptr<Table>> tables_;
  std::set<const Table*> begun_;
  bool has_committed_ = false;  ///< So what comes next is no repeat.
};

}  // namespace

Json ToCommittable(const NewFile& file, size_t target, int64_t mark) {
  return {{"target", target},
          {"mark", mark},
          {"location", file.location},
          {"hidden", file.hidden},
          {"entry", EncodeBase64(Pack(file.entry))}};
}

void ClearWork(Table& table, const std::string& run_id) {
  DiscardOpenFiles(table, run_id);
  table.storage().RemoveFolder(WorkFolder(table.location(), run_id));
  table.storage().Sync();
}

std::unique_ptr<Committer> MakeCommitter(const SinkSettings& settings, const RunContext& context,
                                         const SinkPlan& plan) {
  return std::make_unique<LakeCommitter>(settings, context, plan);
}

}  // namespace culvert::lake
