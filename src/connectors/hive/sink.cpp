#include <algorithm>

#include "api/first_targets.h"
#include "api/placeholders.h"
#include "api/scheduled.h"
#include "api/verifiable.h"
#include "base/formatted.h"
#include "base/url.h"
#include "connectors/builtin.h"
#include "connectors/hive/listing.h"
#include "connectors/hive/source.h"
#include "connectors/hive/types.h"
#include "connectors/hive/writer.h"

namespace culvert::hive {
namespace {

/// The input's columns that are written.
std::vector<size_t> Chosen(const SinkSettings& settings, const TableSchema& input) {
  if (settings.columns.empty()) return {std::from_range, std::views::iota(size_t{0}, input.columns.size())};
  std::vector<size_t> chosen = input.IndexesOf(FillColumnPlaceholders(settings.columns, input));
  for (const size_t index : input.IndexesOf(settings.partition_by)) {
    if (!std::ranges::contains(chosen, index)) chosen.push_back(index);
  }
  return chosen;
}

/// The columns of a new table, with those of its partitions last.
TableSchema DesignColumns(const SinkSettings& settings, const TableSchema& input) {
  TableSchema table{.id = settings.IdFor(input), .comment = input.comment};
  const std::vector<size_t> partitioning = input.IndexesOf(settings.partition_by);
  for (const size_t index : Chosen(settings, input)) {
    if (!std::ranges::contains(partitioning, index)) table.columns.push_back(Design(input.columns[index]));
  }
  if (table.columns.empty()) throw Error(Code::kJob, "every column is in partition_by, so the files would have none");
  for (const auto& name : std::views::keys(settings.fixed_values)) table.columns.push_back(ToColumn(name, "string"));
  for (const size_t index : partitioning) table.columns.push_back(Design(input.columns[index]));
  for (const Column& column : table.columns) {
    if (std::ranges::count(table.columns, column.name, &Column::name) == 1) continue;
    throw Error(Code::kJob, Formatted("two columns would be called '{}', since Hive ignores case", column.name),
                "rename one with --map, or leave it out");
  }
  return table;
}

Table DesignTable(const SinkSettings& settings, const TableSchema& columns, const TableId& input,
                  const std::string& run_id) {
  std::string location = FillPlaceholders(settings.location, {.id = input}, PercentEncode);
  if (location.starts_with("s3://")) location.insert(2, "a");  // Hadoop's name for it
  if (!location.empty() && !location.contains(":/"))
    location = "file:" + std::filesystem::absolute(location).lexically_normal().string();
  return Table::Design(columns, settings.fixed_values.size() + settings.partition_by.size(),
                       Storage::Design(settings.format), location, run_id);
}

/// Finds the input column for each column of the table that gets one.
Target Match(const SinkSettings& settings, const TableSchema& input, const Table& table, bool by_position) {
  const std::string name = table.schema().id.ToString();
  TableSchema open = table.schema();
  for (const auto& [key, value] : settings.fixed_values) {
    const auto partitions = table.partition_columns();
    const auto column = std::ranges::find(partitions, key, &Column::name);
    if (column == partitions.end())
      throw Error(Code::kJob, Formatted("'{}' is no partition column of '{}'", key, name));
    if (!value.empty()) ParsePartitionValue(*column, value);
    std::erase_if(open.columns, [&](const Column& each) { return each.name == key; });
  }
  Target target{.name = name,
                .schema = TableSchema{.id = open.id, .has_changes = input.has_changes},
                .sources = Chosen(settings, input)};
  if (by_position && target.sources.size() != open.columns.size()) {
    throw Error(Code::kJob, Formatted("the rows have {} columns, but '{}' takes {}", target.sources.size(), name,
                                      open.columns.size()));
  }
  for (const size_t source : target.sources) {
    const std::string& wanted = input.columns[source].name;
    const auto index = by_position ? target.schema.columns.size() : open.Find(wanted);
    if (!index || target.schema.Find(open.columns[*index].name)) {
      throw Error(Code::kJob,
                  Formatted("table '{}' {} '{}'", name,
                            table.schema().Find(wanted) ? "gets two values for" : "has no column", wanted),
                  DidYouMean(wanted, open.ColumnNames(), "add it in Hive, or use --exclude-column or --map"));
    }
    target.schema.columns.push_back(open.columns[*index]);
  }
  for (const Column& column : table.partition_columns()) {
    if (arrow::is_nested(column.type->id()) || column.type->id() == arrow::Type::BINARY)
      throw Error(Code::kJob, Formatted("a column of type {} cannot name partitions", column.native_type));
    if (!open.Find(column.name) || target.schema.Find(column.name)) continue;
    throw Error(Code::kJob, Formatted("the rows lack '{}', a partition column of '{}'", column.name, name),
                Formatted("give it a value with the option partition = {{{}: VALUE}}", column.name));
  }
  return target;
}

class HiveCommitter final : public Committer {
 public:
  HiveCommitter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
      : settings_(settings), run_id_(context.run_id), plan_(plan), destinations_(settings, context, plan) {}

  void Begin() override {
    for (const size_t target : FirstTargets(plan_)) {
      const Json& details = plan_.details[target];
      if (details.contains("create") && !Exists(target))
        destinations_.session().metastore().Create(
            DesignTable(settings_, details["create"], details.at("input"), run_id_));
    }
  }

  void Commit(std::span<const Json> committables) override {
    std::map<Destination*, std::vector<StagedFile>> by_table;
    for (const Json& item : committables) by_table[&destinations_.At(item.at("target"))].push_back(item);
    for (const auto& [destination, files] : by_table) destination->Commit(files);
  }

  void DiscardUncommitted() override {
    for (const size_t target : FirstTargets(plan_)) destinations_.At(target).DiscardUncommitted();
  }

  void Finish(std::span<const int64_t> rows_written) override {
    std::map<Destination*, int64_t> rows;
    for (size_t target = 0; target < rows_written.size(); ++target)
      rows[&destinations_.At(target)] += rows_written[target];
    for (const auto& [destination, count] : rows) destination->Check(count);
    for (const auto& [destination, count] : rows) destination->Finish(count);
  }

  bool HasPublished() override {
    return std::ranges::any_of(
        FirstTargets(plan_), [&](size_t target) { return Exists(target) && destinations_.At(target).HasPublished(); });
  }

  void Abort(bool take_back) override {
    for (const size_t target : FirstTargets(plan_)) {
      if (Exists(target)) destinations_.At(target).Abort(take_back);
    }
  }

 private:
  bool Exists(size_t target) {
    return destinations_.session().metastore().Find(plan_.targets[target].schema.id).has_value();
  }

  const SinkSettings& settings_;
  std::string run_id_;
  const SinkPlan& plan_;
  Destinations destinations_;
};

class HiveSink final : public Sink, public VerifiableSink, public ScheduledSink {
 public:
  explicit HiveSink(SinkSettings settings) : settings_(std::move(settings)) {}

  SinkTraits traits() const override {
    return {.overwrites = settings_.mode.replaces() || settings_.overwrites, .location = "hive"};
  }

  TableLookup ExistingTables(const RunContext& context) const override {
    if (settings_.by_position) return {};
    return [this, session = std::make_shared<Session>(settings_.cluster, context.cancel)](const TableId& input) {
      return session->metastore().Find(settings_.IdFor({.id = input})).transform([](const Table& table) {
        return table.schema();
      });
    };
  }

  SinkPlan Plan(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    if (context.streaming && settings_.waits())
      throw Error(Code::kJob, "a streaming job has no end at which Hive's rows could be replaced or checked",
                  "use mode append");
    Session session(settings_.cluster, context.cancel);
    std::map<std::string, Table> tables;
    SinkPlan plan;
    for (const TableSchema& input : inputs) {
      const std::string name = PlaceOf(input.id);
      Json& details = plan.details.emplace_back(Json{{"input", input.id}});
      if (!tables.contains(name)) tables.emplace(name, PlanTable(session, context, input, details, plan.statements));
      const Table& table = tables.at(name);
      plan.targets.push_back(Match(settings_, input, table, settings_.by_position && table.maker() != context.run_id));
    }
    return plan;
  }

  void Evolve(const RunContext& context, const Evolution& evolution, SinkPlan& plan) const override {
    Sink::Evolve(context, evolution, plan);
    MakeCommitter(context, plan)->Begin();
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& context, SinkPlan& plan) const override {
    return std::make_unique<HiveCommitter>(settings_, context, plan);
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& rejects) const override {
    return hive::MakeWriter(settings_, context, plan, rejects);
  }

  std::vector<ReadBack> ReadTargets(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    if (settings_.by_position) throw Error(Code::kJob, "columns that are matched by position cannot be verified");
    Session session(settings_.cluster, context.cancel);
    std::vector<ReadBack> targets;
    for (const TableSchema& input : inputs) {
      const TableId id = settings_.IdFor(input);
      const auto table = session.metastore().Find(id);
      const bool is_all_replaced =
          settings_.mode.replaces() ||
          (settings_.overwrites && table && settings_.fixed_values.size() == table->partition_columns().size());
      ReadBack& target = targets.emplace_back(id.ToString());
      target.keeps_other_rows = !is_all_replaced && (settings_.removes_rows() || settings_.mode.keeps_other_rows());
      for (const size_t index : Chosen(settings_, input)) target.columns.push_back(input.columns[index].name);
      if (table) target.source = MakeTableSource(settings_.cluster, id, settings_.Conditions());
    }
    return targets;
  }

  const SaveMode& mode() const override { return settings_.mode; }
  std::string PlaceOf(const TableId& input) const override { return settings_.IdFor({.id = input}).ToString(); }

  Strings Leftovers(const RunContext& context, const std::vector<TableSchema>& inputs, bool removes) const override {
    Session session(settings_.cluster, context.cancel);
    Strings places;
    for (const TableSchema& input : inputs) {
      const auto table = session.metastore().Find(settings_.IdFor(input));
      if (!table) continue;
      table->CheckWritable();
      RunContext earlier = context;
      for (const auto& run : Destination(settings_, session, context, *table, {})
                                 .UnfinishedRuns(context.run_id.substr(0, kJobTagLength))) {
        places.push_back(Formatted("{} (run {})", table->location(), run));
        earlier.run_id = run;
        if (removes) Destination(settings_, session, earlier, *table, {}).Abort(/*take_back=*/true);
      }
    }
    return places;
  }

  std::unique_ptr<Sink> Adding() const override {
    SinkSettings adding = settings_;
    adding.mode = {};
    adding.sql = {};
    adding.overwrites = false;
    return std::make_unique<HiveSink>(std::move(adding));
  }

 private:
  /// The table that is there, or the one that Begin will create.
  Table PlanTable(Session& session, const RunContext& context, const TableSchema& input, Json& details,
                  Strings& statements) const {
    const TableId id = settings_.IdFor(input);
    const std::optional<Table> existing = session.metastore().Find(id);
    if (!existing) {
      session.metastore().TableNames(id.database);  // throws if there is no such database
      details["create"] = DesignColumns(settings_, input);
    }
    Table table = existing ? *existing : DesignTable(settings_, details["create"], input.id, context.run_id);
    if (!existing) statements.push_back(table.ToSql());
    table.CheckWritable();
    table.StorageOf(table).MakeEncoding(settings_.codec, table.parameters());
    if (!table.location().empty()) session.Locate(table.location());
    Destination destination(settings_, session, context, table, {&input, 1});
    const bool must_be_empty =
        settings_.mode.data == SaveMode::Data::kRefuse && !settings_.removes_rows() && !context.replans;
    settings_.mode.CheckTarget(id.ToString(), existing.has_value(), existing && must_be_empty && destination.HasData());
    return table;
  }

  SinkSettings settings_;
};

}  // namespace
}  // namespace culvert::hive

namespace culvert {

void RegisterHive(Registry& registry) {
  registry.sources.push_back(hive::SourcePlugin());
  registry.sinks.push_back(
      {.name = "Hive",
       .summary = "Text, Parquet and ORC tables of a Hive metastore. Partitions are registered as their files appear.",
       .example = R"(metastore_uri = "thrift://metastore:9083", table_name = "shop.orders", overwrite = true)",
       .options = hive::SinkSettings::Table(),
       .make = [](const Options& options) { return std::make_unique<hive::HiveSink>(hive::SinkSettings(options)); }});
}

}  // namespace culvert
