
#include "api/scheduled.h"
#include "base/formatted.h"
#include "connectors/sql/committer.h"
#include "connectors/sql/evolve.h"
#include "connectors/sql/loader.h"
#include "connectors/sql/register.h"
#include "connectors/sql/targets.h"
#include "connectors/store/gathering_writer.h"

namespace culvert::sql {
namespace {

constexpr auto kBoolean = OptionType::kBoolean;

constexpr Option kTable{.key = "table",
                        .help = "`table` or `schema.table`, with placeholders; by default the source's name."};
constexpr Option kSchema{
    .key = "schema", .help = "The PostgreSQL schema, if `table` names none.", .aliases = "catalog.schema"};
constexpr Option kPrefix{
    .key = "tablePrefix", .help = "Put before the table's name.", .aliases = "catalog.tablePrefix"};
constexpr Option kSuffix{.key = "tableSuffix", .help = "Put after the table's name.", .aliases = "catalog.tableSuffix"};
constexpr Option kCase{.key = "field_ide",
                       .fallback = "ORIGINAL",
                       .help = "The case of table and column names.",
                       .choices = "ORIGINAL,UPPERCASE,LOWERCASE"};
constexpr Option kPrimaryKeys{.key = "primary_keys",
                              .type = OptionType::kList,
                              .help = "The key to create and to upsert by; by default the source's."};
constexpr Option kEnableUpsert{.key = "enable_upsert",
                               .type = kBoolean,
                               .fallback = "true",
                               .help = "Without `mode`, whether rows that have a key are upserted."};
constexpr Option kInsertOnly{.key = "support_upsert_by_insert_only",
                             .type = kBoolean,
                             .fallback = "false",
                             .help = "The opposite of `enable_upsert`."};
constexpr Option kCreateKeys{.key = "create_index",
                             .type = kBoolean,
                             .fallback = "true",
                             .help = "Whether a new table gets the source's primary and unique keys."};
constexpr Option kStatement{
    .key = "query",
    .help = "Your own statement for each row, with `?` or `:column` parameters. Save modes do not apply."};
constexpr Option kGenerate{.key = "generate_sink_sql", .type = kBoolean, .help = "False demands `query`."};
constexpr Option kCustomSql{.key = "custom_sql",
                            .help = "Run once for each existing table, before its rows, under CUSTOM_PROCESSING."};

/// Gathers rows into transactions of one piece's size.
class SqlWriter final : public store::GatheringWriter {
 public:
  SqlWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan, RejectSink& rejects)
      : GatheringWriter(context), loader_(settings, context, plan), rejects_(rejects) {}

 private:
  void Store(std::span<const Batch> batches, const Batch* next) override {
    // There is no need to wait for the disk if the next batch's commit will.
    loader_.set_lazy(next != nullptr && loader_.AlwaysInserts(next->table, rejects_));
    loader_.Apply({}, batches, rejects_);
  }

  Loader loader_;
  RejectSink& rejects_;
};

class SqlSink final : public Sink, public VerifiableSink, public ScheduledSink {
 public:
  SqlSink(Server server, const Options& options)
      : settings_{.server = std::move(server),
                  .mode = SaveMode::From(options),
                  .database = options.String(kDatabase),
                  .schema = options.String(kSchema),
                  .table = options.String(kTable),
                  .table_prefix = options.String(kPrefix),
                  .table_suffix = options.String(kSuffix),
                  .change_case = [](std::string_view name) { return std::string(name); },
                  .primary_keys = options.List(kPrimaryKeys),
                  .create_keys = options.Boolean(kCreateKeys),
                  .statement = options.String(kStatement),
                  .sql = LoadSql::From(options)} {
    if (options.String(kCase) != "ORIGINAL")
      settings_.change_case = options.String(kCase) == "UPPERCASE" ? Upper : Lower;
    settings_.mode.upserts_by_key &= options.Boolean(kEnableUpsert) && !options.Boolean(kInsertOnly);
    if (options.Has(kGenerate) && !options.Boolean(kGenerate) && !options.Has(kStatement)) {
      throw options.Mistake(kGenerate, "with generate_sink_sql = false, option 'query' is needed");
    }
    if (!settings_.statement.empty() && (settings_.mode.atomic || !settings_.mode.replace_where.empty()))
      throw options.Mistake(kStatement, "the rows of a sink's own query cannot wait for atomic or replace_where",
                            "name a table instead");
    if (!settings_.statement.empty()) settings_.mode = {};
    if (settings_.mode.data != SaveMode::Data::kCustom) return;
    settings_.custom_sql = options.String(kCustomSql);
    if (settings_.custom_sql.empty())
      throw options.Mistake(kCustomSql, "CUSTOM_PROCESSING needs the option 'custom_sql'");
  }

  SinkTraits traits() const override {
    const Server& server = settings_.server;
    return {
        .overwrites = settings_.mode.replaces() || settings_.mode.data == SaveMode::Data::kUpsert,
        .system = settings_.statement.empty() ? server.driver->name : "",
        .location = Formatted("{} {}/{}", server.driver->name, server.endpoint.Address(), server.endpoint.database)};
  }

  TableLookup ExistingTables(const RunContext& context) const override {
    return FindExistingTables(settings_, context);
  }

  SinkPlan Plan(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    return PlanLoads(settings_, context, inputs);
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& context, SinkPlan& plan) const override {
    return sql::MakeCommitter(settings_, context, plan);
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& rejects) const override {
    return std::make_unique<SqlWriter>(settings_, context, plan, rejects);
  }

  std::unique_ptr<PieceLoader> MakePieceLoader(const RunContext& context, const SinkPlan& plan) const override {
    return std::make_unique<Loader>(settings_, context, plan);
  }

  void Evolve(const RunContext& context, const Evolution& evolution, SinkPlan& plan) const override {
    EvolveTargets(settings_, context, evolution, plan);
  }

  std::vector<ReadBack> ReadTargets(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    return sql::ReadTargets(settings_, context, inputs);
  }

  std::unique_ptr<Sink> Upserting() const override { return Plainly({.data = SaveMode::Data::kUpsert}); }
  std::unique_ptr<Sink> Adding() const override { return Plainly({.upserts_by_key = false}); }

  const SaveMode& mode() const override { return settings_.mode; }

  std::string PlaceOf(const TableId& input) const override {
    return settings_.sql.is_per_table() ? NameTarget(settings_, {.id = input}).ToString() : "";
  }

  Strings Leftovers(const RunContext& context, const std::vector<TableSchema>& inputs, bool removes) const override {
    return FindLeftovers(settings_, context, inputs, removes);
  }

  Strings NewTargets(const SinkPlan& plan) const override {
    Strings names;
    for (const auto& load : plan.details.get<LoadPlan>().loads) {
      if (load.leads && load.creates_table()) names.push_back(load.table.ToString());
    }
    return names;
  }

 private:
  std::unique_ptr<Sink> Plainly(const SaveMode& mode) const {
    auto sink = std::make_unique<SqlSink>(*this);
    sink->settings_.mode = mode;
    sink->settings_.custom_sql.clear();
    sink->settings_.sql = {};
    return sink;
  }

  SinkSettings settings_;
};

}  // namespace

OptionTable SinkOptions() {
  return EndpointOptions() + OptionTable{kTable, kSchema, kPrefix, kSuffix, kCase, kPrimaryKeys} + SaveMode::Table() +
         OptionTable{kEnableUpsert, kInsertOnly, kCreateKeys, kStatement, kGenerate, kCustomSql} + LoadSql::Table() +
         IgnoredOptions(
             "batch_size, max_retries, auto_commit, is_exactly_once, xa_data_source_class_name, max_commit_attempts, "
             "transaction_timeout_sec, use_copy_statement, is_primary_key_updated, "
             "support_upsert_by_query_primary_key_exist");
}

std::unique_ptr<Sink> MakeSink(Server server, const Options& options) {
  return std::make_unique<SqlSink>(std::move(server), options);
}

}  // namespace culvert::sql
