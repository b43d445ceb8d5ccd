#include <algorithm>

#include "api/declared_schema.h"
#include "api/scheduled.h"
#include "api/time_span.h"
#include "base/formatted.h"
#include "base/log.h"
#include "base/stopping.h"
#include "connectors/http/pages.h"
#include "connectors/http/plugins.h"
#include "connectors/http/widen.h"
#include "connectors/store/one_log.h"
#include "formats/messages/messages.h"

namespace culvert::http {
namespace {

constexpr size_t kSampleRows = 1000;
constexpr size_t kBatchRows = 8192;
constexpr Milliseconds kUsualInterval{10'000};

constexpr Option kInterval{.key = "interval",
                           .help = "Poll for ever, with this pause, such as 30s, after each last page.",
                           .role = OptionRole::kTuning};
constexpr Option kOldInterval{.key = "poll_interval_millis",
                              .type = OptionType::kInteger,
                              .help = "That pause if the job is a streaming one; by default 10 s.",
                              .role = OptionRole::kTuning,
                              .max = 86'400'000};
constexpr Option kKey{.key = "key"};  // of every source

struct Details {
  FileLayout layout;
  std::string request;  ///< A hash of it.
  Mark before;
  bool is_capped = false;  ///< Rows that `after` does not cover are left to the next run.
  Mark after;
};

/// The spec of the one split.
struct Progress {
  Bookmark bookmark;
  Mark before;  ///< As this pass began. Pages come in any order, so it holds for all of them.
  Mark reached;
  FileLayout wider;  ///< What the next page needs, if it has columns.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Details, layout, request, before, is_capped, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, bookmark, before, reached, wider)

class PageReader final : public Reader {
 public:
  PageReader(const Query& query, Shelf& shelf, Milliseconds interval, RunContext context, const SourceCatalog& catalog)
      : query_(query),
        interval_(interval),
        context_(std::move(context)),
        table_(catalog.tables.front()),
        details_(catalog.details),
        pager_(query, shelf, /*stocks=*/false, context_.cancel),
        decoder_(messages::MakeDecoder(format_, details_.layout, table_, context_.cancel)) {
    if (!query.cursor.field.empty()) cursor_.emplace(query.cursor);
  }

  void Open(const Split& split) override {
    progress_ = split.spec.is_null() ? Progress{.before = details_.before, .reached = details_.before}
                                     : split.spec.get<Progress>();
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) override {
    if (batches_.empty() && progress_.bookmark.is_done) {
      if (!context_.streaming) return End{};
      progress_ = {.before = progress_.reached, .reached = progress_.reached};
      next_pass_ = Clock::now() + interval_;
    }
    if (batches_.empty() && next_pass_ > Clock::now()) {
      SleepUntil(std::min(next_pass_, deadline), context_.cancel);
    } else if (batches_.empty()) {
      ReadPage(deadline);
    }
    if (batches_.empty()) return Idle{};
    CheckedBatch rows = std::move(batches_.front());
    batches_.pop_front();
    return rows;
  }

  std::optional<Json> Position() const override {
    return batches_.empty() ? std::optional<Json>(std::in_place, progress_) : std::nullopt;
  }

  Pause pause() const override { return progress_.wider.table.columns.empty() ? Pause::kNone : Pause::kToRevise; }

 private:
  void ReadPage(Clock::time_point deadline) {
    const auto page = pager_.Fetch(cursor_ ? cursor_->Since(progress_.before) : "", progress_.bookmark, deadline);
    if (page == nullptr) return;
    std::erase_if(page->rows, [&](Cell row) {
      return cursor_ && (cursor_->Covers(progress_.before, row) ||
                         (details_.is_capped ? !cursor_->Covers(details_.after, row) : IsRepeat(row)));
    });
    try {
      for (size_t first = 0; first < page->rows.size(); first += kBatchRows)
        Decode(Cells(page->rows).subspan(first, std::min(kBatchRows, page->rows.size() - first)), first);
    } catch (const Error& error) {
      if (error.code() != Code::kOutgrown || !context_.streaming) throw;
      batches_.clear();
      progress_.wider = details_.layout;
      Widen(progress_.wider, page->rows);
      if (Json(progress_.wider) == Json(details_.layout)) throw;
      return;
    }
    if (cursor_ && context_.streaming) cursor_->Advance(progress_.reached, page->rows);
    progress_.bookmark = page->after;
  }

  /// New rows push older ones on to the next page.
  bool IsRepeat(Cell row) const { return progress_.reached.window.contains(StableHash(row)); }

  void Decode(Cells rows, size_t first) {
    CheckedBatch& decoded = batches_.emplace_back(decoder_->Decode(rows));
    decoded.batch.file = Formatted("{} (page {})", query_.Place(), progress_.bookmark.pages + 1);
    for (int64_t& place : decoded.batch.lines) place += static_cast<int64_t>(first) + 1;
  }

  const Query& query_;
  Milliseconds interval_;
  RunContext context_;
  const TableSchema& table_;
  Details details_;
  Pager pager_;
  messages::Format format_{query_.rows.is_text ? messages::Kind::kWhole : messages::Kind::kJson};
  std::unique_ptr<messages::Decoder> decoder_;
  std::optional<Cursor> cursor_;
  Progress progress_;
  std::deque<CheckedBatch> batches_;
  Clock::time_point next_pass_;
};

class HttpSource final : public Source, public IncrementalSource {
 public:
  explicit HttpSource(const Options& options)
      : query_(Query::From(options)), is_endless_(options.Has(kInterval)), has_key_(options.Has(kKey)) {
    options.ExcludeEachOther(kInterval, kOldInterval);
    if (is_endless_) interval_ = Milliseconds(MicrosOf(options, kInterval, 1) / 1000);
    if (options.Has(kOldInterval)) interval_ = Milliseconds(options.Integer(kOldInterval));
    table_.id.table = options.Has(kOutputNameOption) ? options.String(kOutputNameOption) : NameInUrl();
    if (const ConfigNode* schema = options.Node(kSchemaOption)) table_ = ParseDeclaredSchema(*schema, table_.id.table);
    if (query_.rows.is_text) table_.columns = {{"content", arrow::utf8()}};
  }

  Span span() const override { return is_endless_ ? Span::kEndless : Span::kAsJob; }
  /// Revise then widens the columns.
  bool follows_log() const override { return table_.columns.empty(); }

  std::optional<std::vector<TableSchema>> DeclaredTables() const override {
    return table_.columns.empty() ? std::nullopt : std::optional(std::vector{table_});
  }

  SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const override {
    if (context.streaming && !has_key_ && table_.primary_key.empty() && query_.cursor.field.empty())
      LogWarning("{} is polled with neither key nor cursor, so each poll repeats its rows", query_.Place());
    Details details{.layout = FileLayout{.table = table_, .is_declared = true},
                    .request = RequestHash(),
                    .before = Remembered("mark", Mark()),
                    .is_capped = !memory_.is_null() && !context.streaming};
    details.after = details.before;
    const int64_t rows = table_.columns.empty() || details.is_capped ? LookAhead(context, wishes, details) : 0;
    SourceCatalog catalog{.tables = {details.layout.table}, .details = details, .estimated_rows = rows};
    wishes.Exclude(catalog.tables);
    return catalog;
  }

  void CheckUnchanged(const RunContext& /*context*/, const SourceCatalog& catalog) const override {
    if (catalog.details.at("request") != RequestHash()) throw Error(Code::kJob, "the URL's query has changed");
  }

  Revision Revise(const RunContext& /*context*/, const SourceCatalog& catalog, const SourcePosition& position,
                  const Strings& resnapshot) const override {
    if (!resnapshot.empty()) throw Error(Code::kJob, "an API has no snapshot", "--fresh starts the job anew");
    Revision revision{catalog, position.unfinished.empty() ? position.enumerator : position.unfinished[0].spec};
    if (!revision.position.is_object()) return revision;
    Progress progress = revision.position;
    const FileLayout wider = std::exchange(progress.wider, {});
    if (wider.table.columns.empty()) return revision;
    const TableSchema known = catalog.details.get<Details>().layout.table;
    TableSchema& table = revision.catalog.tables.front();
    TableChange& change = revision.changes.emplace_back();
    for (const Column& column : wider.table.columns) {
      if (const auto index = table.Find(column.name)) {
        table.columns[*index].type = column.type;
        table.columns[*index].meaning = column.meaning;
      } else if (!known.Find(column.name)) {
        table.columns.push_back(column);
        change.added[column.name] = Unwrap(arrow::MakeArrayOfNull(column.type, 1));
      }
    }
    revision.catalog.details["layout"] = wider;
    revision.position = progress;
    return revision;
  }

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& /*context*/, const SourceCatalog& /*catalog*/,
                                             const Json& position) const override {
    return std::make_unique<store::OneLog>(position);
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<PageReader>(query_, *shelf_, interval_, context, catalog);
  }

  std::unique_ptr<Source> Since(const Json& memory, bool /*may_repeat*/) const override {
    if (query_.cursor.field.empty()) return nullptr;
    auto source = std::make_unique<HttpSource>(*this);
    source->memory_ = memory.value(RequestHash(), Json::object());
    return source;
  }

  Json MemoryAfter(const SourceCatalog& catalog) const override {
    return {{RequestHash(), {{"mark", catalog.details.at("after")}, {"layout", catalog.details.at("layout")}}}};
  }

 private:
  std::string NameInUrl() const {
    Strings parts = SplitTrimmed(query_.Place(), '/');
    std::erase_if(parts, [](const std::string& part) { return part.empty() || part.contains('{'); });
    const std::string name = parts.size() > 2 ? parts.back().substr(0, parts.back().find('.')) : "";
    return name.empty() ? "http" : name;
  }

  /// A job's identity leaves out a URL's query, but another query needs another cursor.
  std::string RequestHash() const {
    return StableHash(Join({query_.endpoint.url, query_.body, query_.cursor.field}, "\n"));
  }

  template <typename T>
  T Remembered(const char* name, const T& otherwise) const {
    return memory_.is_null() ? otherwise : memory_.value(name, otherwise);
  }

  /// Reads pages for their columns and their highest cursor. Returns the number of rows, if it saw all.
  int64_t LookAhead(const RunContext& context, const Wishes& wishes, Details& details) const {
    const bool samples = context.streaming || (wishes.may_sample && !details.is_capped);
    const messages::Format format;
    const auto survey = messages::MakeSurvey(format, context.cancel);
    const auto cursor = query_.cursor.field.empty() ? nullptr : std::make_unique<Cursor>(query_.cursor);
    Pager pager(query_, *shelf_, /*stocks=*/true, context.cancel);
    size_t rows = 0;
    for (Bookmark at; !at.is_done && (!samples || rows < kSampleRows);) {
      if (const std::scoped_lock lock(shelf_->mutex); at.pages == 0) {
        shelf_->answers.clear();
        shelf_->room_bytes = context.memory_bytes / 2;
      }
      const auto page = pager.Fetch(cursor ? cursor->Since(details.before) : "", at, Clock::now() + kUsualInterval);
      if (page == nullptr) continue;
      rows += page->rows.size();
      for (const Cell row : table_.columns.empty() ? Cells(page->rows) : Cells()) survey->Observe(row, {});
      if (details.is_capped) cursor->Advance(details.after, page->rows);
      at = page->after;
      if (!at.is_done || rows > 0 || !context.streaming) continue;
      LogInfo("{} has no rows yet to tell its columns", query_.Place());
      if (!SleepUntil(Clock::now() + interval_, context.cancel)) throw StoppedError();
      at = {};
    }
    if (table_.columns.empty()) details.layout = Conclude(*survey, wishes, samples, context.streaming);
    return samples ? 0 : static_cast<int64_t>(rows);
  }

  FileLayout Conclude(const messages::Survey& survey, const Wishes& wishes, bool samples, bool streaming) const {
    LayoutRequest request;
    if (wishes.target_column)
      request.wanted = [&](const std::string& name) { return wishes.target_column(table_.id, name); };
    FileLayout layout = survey.Conclude(request);
    if (layout.table.columns.empty()) layout = Remembered("layout", layout);
    if (layout.table.columns.empty()) {
      throw Error(Code::kJob, Formatted("{} has no JSON objects, so their columns are unknown", query_.Place()),
                  "check rows_path, or declare a schema");
    }
    layout.table.id = table_.id;
    layout.is_sampled = true;  // even a whole pass cannot tell what the next one gives
    layout.is_final = !samples;
    if (!samples) layout.guessed.clear();
    if (streaming) Widen(layout, {});
    return layout;
  }

  Query query_;
  bool is_endless_;
  bool has_key_;
  Milliseconds interval_ = kUsualInterval;
  TableSchema table_;  ///< Without columns if they are to be found.
  Json memory_;        ///< Null unless the cursor is followed from run to run.
  std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
};

}  // namespace

void RegisterSource(Registry& registry) {
  registry.sources.push_back(
      {.name = "Http",
       .aliases = {"https"},
       .summary = "Rows from the pages of an HTTP API, read once or polled.",
       .example =
           R"(url = "https://localhost/orders", rows_path = "$.data", cursor = {field = updated_at, param = since})",
       .options = Query::Table() + OptionTable{kSchemaOption, kInterval, kOldInterval},
       .make = [](const Options& options) { return std::make_unique<HttpSource>(options); }});
}

}  // namespace culvert::http
