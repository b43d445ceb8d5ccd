// What the sink does to whole indexes: creating, emptying, and following a table's changes.

#include <algorithm>

#include "base/formatted.h"
#include "base/log.h"
#include "connectors/elasticsearch/load.h"
#include "connectors/elasticsearch/mapping.h"
#include "connectors/elasticsearch/scroll.h"
#include "connectors/store/traded_names.h"

namespace culvert::elasticsearch {
namespace {

using Rows = TableChange::Rows;

/// In rounds, so that the server is never silent for long.
void DeleteDocuments(Client& client, const std::string& index, const Json& query = {{"match_all", Json::object()}},
                     const std::string& shard = {}) {
  const std::string path =
      Formatted("{}/_delete_by_query?max_docs=100000&scroll_size=5000&refresh=true&conflicts=proceed{}{}",
                PathOf(index), shard.empty() ? "" : "&preference=_shards:", shard);
  client.Refresh(index);
  for (bool is_done = false; !is_done;) {
    const Json answer = client.Ask("POST", path, {{"query", query}});
    is_done = answer.at("total") == 0;
    if (!answer.at("failures").empty() || answer.at("timed_out") == true || (!is_done && answer.at("deleted") == 0))
      throw Error(Code::kTransient, Formatted("cannot delete from '{}': {}", index, Excerpt(answer.dump(), 400)));
  }
}

void DeleteIndex(Client& client, const std::string& index) {
  const Reply reply = client.Send("DELETE", PathOf(index));
  if (!reply.ok() && reply.status != 404) throw reply.ToError();
}

Json LastWrites(Client& client, const std::string& index) {
  const Json statistics = client.Ask("GET", PathOf(index) + "/_stats/docs?level=shards");
  if (statistics.at("_shards").value("failed", 0) > 0)
    throw Error(Code::kTransient, Formatted("some shards of '{}' are not available", index));
  Json writes = Json::object();
  for (const auto& [name, one] : statistics.at("indices").items()) {
    for (const auto& [shard, copies] : one.at("shards").items()) {
      int64_t last = -1;
      for (const auto& copy : copies) last = std::max(last, copy.at("seq_no").at("max_seq_no").get<int64_t>());
      writes[name][shard] = last;
    }
  }
  return writes;
}

class IndexCommitter final : public NothingToCommit {
 public:
  IndexCommitter(const SinkSettings& settings, const RunContext& context, SinkPlan& plan)
      : settings_(settings),
        is_streaming_(context.streaming),
        plan_(plan),
        client_(settings.endpoint, context.cancel) {}

  void Begin() override {
    const SaveMode& mode = settings_.mode;
    std::vector<Load> loads = plan_.details;
    for (size_t table = 0; table < loads.size(); ++table) {
      Load& load = loads[table];
      if (!load.index.is_fixed()) continue;
      const std::string index = load.index.Glob();
      if (load.leads && !load.is_new && mode.replaces()) {
        if (mode.schema == SaveMode::Schema::kRecreate) {
          DeleteIndex(client_, index);
        } else if (is_streaming_) {
          DeleteDocuments(client_, index);
        } else {
          load.old_writes = LastWrites(client_, index);
        }
      }
      if (settings_.creates_indexes()) EnsureIndex(client_, index, plan_.targets[table].schema, settings_.column_types);
    }
    plan_.details = loads;
  }

  /// A replacement ends by deleting the documents that it has not written.
  void Finish(std::span<const int64_t> rows_written) override {
    const std::vector<Load> loads = plan_.details;
    for (const Load& load : loads) {
      if (!load.leads) continue;
      const std::string index = load.index.Glob();
      client_.Refresh(index);
      if (load.old_writes.is_null()) continue;
      int64_t rows = 0;
      for (size_t table = 0; table < loads.size(); ++table)
        rows += plan_.targets[table].name == index ? rows_written[table] : 0;
      if (load.old_documents > 0) settings_.mode.CheckReplacement(index, rows);
      for (const auto& [name, shards] : load.old_writes.items()) {
        for (const auto& [shard, last] : shards.items())
          DeleteDocuments(client_, name, {{"range", {{"_seq_no", {{"lte", last}}}}}}, shard);
      }
    }
  }

  bool HasPublished() override {
    return std::ranges::any_of(plan_.details.get<std::vector<Load>>(), [&](const Load& load) {
      return load.leads && client_.Count(load.index.Glob()) != load.old_documents;
    });
  }

  void Abort(bool take_back) override {
    for (const Load& load : plan_.details.get<std::vector<Load>>()) {
      if (!load.leads || !load.is_new || !load.index.is_fixed()) continue;
      const std::string index = load.index.Glob();
      if (IsDataStream(FetchMappings(client_, index))) continue;
      if ((take_back && settings_.mode.data == SaveMode::Data::kRefuse) || client_.Count(index) == 0)
        DeleteIndex(client_, index);
    }
  }

 private:
  const SinkSettings& settings_;
  bool is_streaming_;
  SinkPlan& plan_;
  Client client_;
};

/// What a table's change does to the fields of its documents. Making it twice does no more.
struct Edit {
  std::map<std::string, std::string, std::less<>> new_names;
  std::map<std::string, std::string, std::less<>> values;  ///< As JSON; empty to take the field out.

  bool empty() const { return new_names.empty() && values.empty(); }

  std::string Apply(std::span<const JsonSplitter::Member> members) const {
    std::string document;
    const auto add = [&](std::string_view name, std::string_view value) {
      AppendJsonString(name, document.append(document.empty() ? "{" : ","));
      document.append(":").append(value);
    };
    for (const auto& member : members) {
      if (const auto renamed = new_names.find(member.key); renamed != new_names.end()) {
        add(renamed->second, member.raw);
      } else if (!values.contains(member.key)) {
        add(member.key, member.raw);
      }
    }
    for (const auto& [name, value] : values) {
      if (!value.empty()) add(name, value);
    }
    std::ranges::replace_if(document, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return document.empty() ? "{}" : document + "}";
  }
};

Edit EditFor(const TableChange& change, const TableSchema& before, const TableSchema& after,
             const TableSchema& stored) {
  store::RefuseTradedNames(change, before, after);
  Edit edit;
  for (const auto& [name, old_name] : change.renamed) edit.new_names[old_name] = name;
  for (const auto& [name, value] : change.added) {
    if (value->IsValid(0) || stored.Find(name))  // it may be left from a dropped column
      edit.values[name] = FormatJson(*value, after.columns[after.IndexOf(name)].meaning).cells[0];
  }
  for (const auto& name : before.ColumnNames()) {
    if (change.drops_columns && !after.Find(name) && !edit.new_names.contains(name)) edit.values[name] = "";
  }
  return edit;
}

/// The server's scripts would round long numbers, so documents are edited here, as text.
void Rewrite(const SinkSettings& settings, const RunContext& context, const std::string& index, const Edit& edit) {
  Client client(settings.endpoint, context.cancel);
  client.Refresh(index);
  BulkSender sender(settings.endpoint, settings.bulk, context.cancel, /*may_repeat=*/true);
  Scroll scroll(client, index, {{"size", 1000}}, "5m");
  JsonSplitter splitter;
  for (bool is_done = false; !is_done;) {
    const std::vector<Hit>& hits = scroll.Next();
    is_done = hits.empty();
    for (const Hit& hit : hits) {
      CellStore store;
      if (const Problem problem = splitter.Split(hit.source, store))
        throw Error(Code::kFailed, Formatted("document '{}' of '{}' {}", hit.id, hit.index, problem));
      std::string address;
      AppendAddress(hit.index, hit.id, address);
      if (!IsNull(hit.routing)) AppendJsonString(hit.routing, address.append(R"(,"routing":)"));
      sender.Add(Action::kIndex, address, edit.Apply(splitter.members()), nullptr, 0);
    }
  }
  sender.Drain();
}

}  // namespace

std::unique_ptr<Committer> MakeCommitter(const SinkSettings& settings, const RunContext& context, SinkPlan& plan) {
  return std::make_unique<IndexCommitter>(settings, context, plan);
}

void EvolveIndexes(const SinkSettings& settings, const RunContext& context, const Evolution& evolution,
                   const SinkPlan& plan) {
  Client client(settings.endpoint, context.cancel);
  const std::vector<Load> loads = plan.details;
  const auto ensure = [&](size_t table) {
    if (settings.creates_indexes() && loads[table].index.is_fixed())
      EnsureIndex(client, plan.targets[table].name, plan.targets[table].schema, settings.column_types);
  };
  for (const TableChange& change : evolution.changes) {
    const TableSchema& after = evolution.after[change.table];
    const std::string& index = plan.targets[change.table].name;
    const bool is_own = after.has_changes && loads[change.table].index.is_fixed() &&
                        std::ranges::count(plan.targets, index, &Target::name) == 1;
    if (!is_own) RefuseEmptying(change, after, Formatted("'{}' is not one index of that table alone", index));
    const bool keeps_rows =
        change.rows == Rows::kStay || (change.rows == Rows::kTruncated && !change.deleted_flag.empty());
    Edit edit;
    if (keeps_rows && after.has_changes) {
      edit = EditFor(change, evolution.before[change.table], after, ReadMappings(FetchMappings(client, index)).table);
      if (change.rows == Rows::kTruncated) edit.values[change.deleted_flag] = "true";
    } else if (is_own) {
      DeleteDocuments(client, index);
    }
    ensure(change.table);
    if (edit.empty()) continue;
    if (is_own) {
      Rewrite(settings, context, index, edit);
    } else {
      LogWarning("'{}' is not one index of {} alone, so its earlier documents keep their old fields", index,
                 after.id.ToString());
    }
  }
  for (size_t table = evolution.before.size(); table < loads.size(); ++table) ensure(table);
}

}  // namespace culvert::elasticsearch
