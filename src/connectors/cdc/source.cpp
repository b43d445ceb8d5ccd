#include <algorithm>

#include "api/verifiable.h"
#include "connectors/cdc/dialect.h"
#include "connectors/cdc/log_reader.h"
#include "connectors/cdc/output.h"
#include "connectors/cdc/reviser.h"
#include "connectors/cdc/snapshot.h"
#include "connectors/cdc/tables.h"
#include "connectors/sql/register.h"

namespace culvert::cdc {
namespace {

/// A new run passes through the snapshot's stage even with nothing to copy, which makes a checkpoint of its start.
bool IsCopying(const SourceCatalog& catalog) {
  return catalog.details.at("is_new") || std::ranges::any_of(catalog.details.at("tables"), [](const Json& table) {
           return table.at("status") == Captured::Status::kCopying;
         });
}

class LogEnumerator final : public Enumerator {
 public:
  std::variant<Split, Idle, End> Next() override {
    if (std::exchange(is_given_, true)) return End{};
    return Split{.kind = Split::Kind::kLog};
  }

  std::optional<Json> Snapshot() const override { return Json::object(); }

 private:
  bool is_given_ = false;
};

/// A run is a series of stages with a revision between any two. In each, either many readers copy tables or one reads
/// the log. Since every attempt begins with a revision, the catalog alone says where it stands.
class ChangeSource final : public Source, public VerifiableStream {
 public:
  explicit ChangeSource(std::unique_ptr<Dialect> dialect) : dialect_(std::move(dialect)) {}

  Span span() const override { return Span::kEndless; }
  bool follows_log() const override { return true; }

  std::unique_ptr<Source> CurrentRows(const RunContext& context) const override {
    if (dialect_->settings().soft_deletes)
      throw Error(Code::kJob,
                  "with soft_delete the target keeps rows that the source lacks, so the two cannot be compared");
    const sql::Server server = dialect_->Reach(context);
    const auto connection = server.Connect(context);
    const Capture capture;
    std::vector<TableId> tables = TableScout(*dialect_, *connection, capture).List();
    if (tables.empty()) throw Error(Code::kJob, "no table is both chosen and not excluded");
    return sql::MakeTableSource(server, dialect_->settings().style, std::move(tables));
  }

  SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const override {
    const Settings& settings = dialect_->settings();
    const sql::Server server = dialect_->Reach(context);
    const auto connection = server.Connect(context);
    Obstacles obstacles;
    Capture capture{.native = dialect_->InspectServer(context, server, obstacles),
                    .replays = wishes.some_sink_upserts,
                    .key_is_enough = wishes.key_is_enough && !settings.soft_deletes,
                    .native_values = wishes.native_system == server.driver->name,
                    .excluded_columns = wishes.excluded_columns};
    const TableScout scout(*dialect_, *connection, capture);
    std::vector<TableSchema> whole;
    for (const auto& id : scout.List()) {
      std::optional<Captured> table = scout.Describe(id, obstacles);
      if (!table) continue;
      whole.push_back(table->logged);
      capture.tables.push_back(std::move(*table));
    }
    obstacles.ThrowIfAny();
    if (whole.empty()) throw Error(Code::kJob, "no table is both chosen and not excluded");
    Wishes{.excluded_columns = wishes.excluded_columns}.Exclude(whole);  // throws for a name that no table has
    SourceCatalog catalog{.details = capture};
    for (const auto& table : capture.tables) {
      dialect_->WarnOfGaps(*connection, table);
      catalog.tables.push_back(OutputOf(settings, table.ColumnsToRead()));
    }
    return catalog;
  }

  void CheckUnchanged(const RunContext& /*context*/, const SourceCatalog& /*catalog*/) const override {}

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& context, const SourceCatalog& catalog,
                                             const Json& /*position*/) const override {
    if (IsCopying(catalog)) return MakeChunkEnumerator(*dialect_, context, catalog.details);
    return std::make_unique<LogEnumerator>();
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return (IsCopying(catalog) ? MakeChunkReader : MakeLogReader)(*dialect_, context, catalog);
  }

  Revision Revise(const RunContext& context, const SourceCatalog& catalog, const SourcePosition& position,
                  const Strings& resnapshot) const override {
    return cdc::Revise(*dialect_, context, catalog, position, resnapshot);
  }

  void Retire(const RunContext& context, const SourceCatalog& catalog) const override {
    // The run that --fresh clears may have had another kind of source.
    if (catalog.details.contains("replays")) dialect_->Retire(context, catalog.details);
  }

 private:
  std::unique_ptr<Dialect> dialect_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(std::unique_ptr<Dialect> dialect) {
  return std::make_unique<ChangeSource>(std::move(dialect));
}

}  // namespace culvert::cdc
