#include <algorithm>

#include "api/placeholders.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/log.h"
#include "base/secrets.h"
#include "connectors/http/client.h"
#include "connectors/http/plugins.h"
#include "connectors/http/template.h"
#include "connectors/store/direct_writer.h"
#include "data/format_column.h"

namespace culvert::http {
namespace {

using Syntax = Template::Syntax;

constexpr int64_t kSliceRows = 4096;
constexpr size_t kShortestSecretPart = 20;
constexpr std::string_view kWholeRow = "_row";
constexpr std::string_view kRowKind = "_op";

constexpr Option kMethod{
    .key = "method", .fallback = "POST", .help = "Of each request.", .choices = "POST,PUT,PATCH,DELETE"};
constexpr Option kBody{
    .key = "body",
    .help = "A template for a row, with {{column}}, {{_row}} and {{_op}}; by default the row as JSON.",
    .aliases = "template"};
constexpr Option kBatchSize{.key = "batch_size",
                            .type = OptionType::kInteger,
                            .help = "Send up to so many rows in a request, as a JSON array; by default each alone.",
                            .min = 1,
                            .max = 1'000'000};
constexpr Option kBatchBytes{.key = "batch_bytes",
                             .type = OptionType::kInteger,
                             .fallback = "1048576",
                             .help = "A batch takes no row that would bring it over this size.",
                             .min = 1};
constexpr Option kBatchBody{.key = "batch_body", .help = "A template around a batch, with {{rows}}."};
constexpr Option kFormat{
    .key = "format", .fallback = "json", .help = "With jsonl a batch has a row on each line.", .choices = "json,jsonl"};
constexpr Option kKeyHeader{.key = "idempotency_header",
                            .fallback = "Idempotency-Key",
                            .help =
                                "Has a key that is the same whenever a request is sent again. If empty, rows are sent "
                                "as they come, and not at each checkpoint."};
constexpr Option kOrdered{.key = "ordered",
                          .type = OptionType::kBoolean,
                          .fallback = "true",
                          .help = "If false, as many requests are under way as the job's parallelism."};
constexpr Option kMode{
    .key = "mode", .help = "Rows are just sent, in each of these.", .choices = "create,append,upsert"};

struct Settings {
  Endpoint endpoint;
  std::string method;
  std::string body;
  int64_t batch_rows = 0;  ///< 0 to send rows alone.
  int64_t batch_bytes = 0;
  std::string batch_body;
  bool by_line = false;
  std::string key_header;
  bool is_ordered = true;

  Syntax syntax() const { return Template::SyntaxOf(endpoint.content_type); }
};

/// Fills templates with the values of a batch's rows.
class RowValues {
 public:
  RowValues(const TableSchema& table, const Batch& batch)
      : table_(table), batch_(batch), texts_(table.columns.size()), jsons_(table.columns.size()) {}

  /// Per row, the filled template; a row whose values cannot stand there gets an error instead.
  Strings Fill(const std::string& text, Syntax syntax, std::map<int64_t, Error>& errors) {
    const Template pattern(
        FillPlaceholders(text, table_, [&](const std::string& value) { return Template::Escape(value, syntax); }),
        syntax);
    std::vector<std::pair<Cells, Cells>> sources;
    for (const auto& name : pattern.names()) sources.push_back(ValuesOf(name));
    Strings filled(batch_.size());
    for (int64_t row = 0; row < batch_.size(); ++row) {
      try {
        pattern.Append(
            [&](size_t place) { return Template::Value{sources[place].first[row], sources[place].second[row]}; },
            filled[row]);
      } catch (const Error& error) {
        errors.emplace(row, error);
      }
    }
    return filled;
  }

 private:
  std::pair<Cells, Cells> ValuesOf(const std::string& name) {
    if (name == kWholeRow) return {WholeRows(), WholeRows()};
    if (name == kRowKind && !table_.Find(name)) return Kinds();
    const size_t column = table_.IndexOf(name);
    if (texts_[column].cells.empty()) {
      const ArrayPtr values = batch_.rows->column(static_cast<int>(column));
      texts_[column] = FormatText(*values);
      jsons_[column] = FormatJson(*values, table_.columns[column].meaning);
    }
    return {texts_[column].cells, jsons_[column].cells};
  }

  std::pair<Cells, Cells> Kinds() {
    for (int64_t row = std::ssize(kinds_); row < batch_.size(); ++row) {
      kinds_.push_back(kRowKindNames.at(static_cast<size_t>(batch_.kind(row))));
      quoted_kinds_.emplace_back(store_.emplace_back(Formatted("\"{}\"", kinds_.back())));
    }
    return {kinds_, quoted_kinds_};
  }

  /// A change says what it is.
  Cells WholeRows() {
    if (!rows_.empty()) return rows_;
    std::string& lines = store_.emplace_back();
    AppendJsonLines(table_, *batch_.rows, lines);
    const bool adds_kind = table_.has_changes && !table_.Find(kRowKind);
    for (std::string_view rest = lines; !rest.empty();) {
      Cell row = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(row.size() + 1);
      if (adds_kind)
        row = store_.emplace_back(Formatted(R"({{"{}":{},{})", kRowKind, Kinds().second[rows_.size()], row.substr(1)));
      rows_.push_back(row);
    }
    return rows_;
  }

  const TableSchema& table_;
  const Batch& batch_;
  std::vector<TextColumn> texts_;
  std::vector<TextColumn> jsons_;
  std::vector<Cell> kinds_;
  std::vector<Cell> quoted_kinds_;
  std::vector<Cell> rows_;
  CellStore store_;
};

/// What each row of a batch puts into a request.
struct Parts {
  std::map<int64_t, Error> errors;
  Strings urls;
  std::vector<Strings> headers;  ///< By header, then by row.
  Strings bodies;

  Parts(const Settings& settings, const TableSchema& table, const Batch& batch) {
    RowValues values(table, batch);
    urls = values.Fill(settings.endpoint.url, Syntax::kUrl, errors);
    for (const auto& [name, value] : settings.endpoint.headers)
      headers.push_back(values.Fill(Formatted("{}: {}", name, value), Syntax::kHeader, errors));
    bodies = values.Fill(settings.body, settings.syntax(), errors);
  }

  bool CanShareRequest(int64_t first, int64_t row) const {
    return !errors.contains(row) && urls[row] == urls[first] &&
           std::ranges::all_of(headers, [&](const Strings& header) { return header[row] == header[first]; });
  }
};

/// The requests for a piece, and so their keys, depend on its rows alone.
class Sender final : public PieceLoader {
 public:
  Sender(const Settings& settings, const RunContext& context, const SinkPlan& plan)
      : settings_(settings), plan_(plan), run_id_(context.run_id), client_(settings.endpoint, context.cancel) {}

  void Apply(const std::string& mark, std::span<const Batch> batches, RejectSink& rejects) override {
    const Batch all = batches.size() == 1 ? batches.front() : Concatenate(batches);
    const int64_t step = std::max<int64_t>(settings_.batch_rows, 1);
    const int64_t slice_rows = (kSliceRows + step - 1) / step * step;
    refused_.clear();
    room_ = rejects.Room();
    for (int64_t first = 0; first < all.size(); first += slice_rows) {
      series_ = StableHash(Formatted("{} {} {}", run_id_, mark, first));
      SendSlice(all.Slice(first, std::min(slice_rows, all.size() - first)));
    }
    rejects.Add(refused_);
  }

 private:
  bool GoesOn() const { return std::ssize(refused_) <= room_; }

  void Refuse(const Batch& batch, int64_t row, const Error& error) {
    refused_.push_back({batch.Slice(row, 1), {{.reason = Redact(error.what())}}});
  }

  void SendSlice(const Batch& batch) {
    const Parts parts(settings_, plan_.targets[batch.table].schema, batch);
    for (int64_t first = 0, end = 1; first < batch.size() && GoesOn(); first = end++) {
      if (const auto error = parts.errors.find(first); error != parts.errors.end()) {
        Refuse(batch, first, error->second);
        continue;
      }
      int64_t bytes = std::ssize(parts.bodies[first]);
      for (; end < std::min(batch.size(), first + settings_.batch_rows) && parts.CanShareRequest(first, end); ++end) {
        bytes += std::ssize(parts.bodies[end]) + 1;
        if (bytes > settings_.batch_bytes) break;
      }
      SendRows(batch, parts, first, end);
    }
  }

  std::string BodyOf(std::span<const std::string> rows) const {
    if (settings_.batch_rows == 0) return rows.front();
    const bool is_array = !settings_.by_line && settings_.syntax() == Syntax::kJson;
    std::string body = is_array ? "[" : "";
    for (const auto& row : rows) body.append(row).push_back(is_array ? ',' : '\n');
    if (is_array) body.back() = ']';
    return settings_.batch_body.empty() ? body : ReplaceAll(settings_.batch_body, "{{rows}}", body);
  }

  /// A batch that the server refuses is sent again in halves.
  void SendRows(const Batch& batch, const Parts& parts, int64_t first, int64_t end) {
    if (!GoesOn()) return;
    Request request{settings_.method,
                    parts.urls[first],
                    {"Content-Type: " + settings_.endpoint.content_type},
                    BodyOf(std::span(parts.bodies).subspan(first, end - first))};
    for (const Strings& header : parts.headers) request.headers.push_back(header[first]);
    if (!settings_.key_header.empty())
      request.headers.push_back(Formatted("{}: {}-{}-{}", settings_.key_header, series_, first, end));
    const Answer answer = client_.Send(request);
    FailPoint("http.answered");
    if (answer.ok()) return;
    const bool blames_rows = std::ranges::contains(std::array{400L, 409L, 413L, 422L}, answer.status) ||
                             (answer.status == 404 && settings_.endpoint.url.contains("{{"));
    const Error error = answer.ToError(settings_.endpoint.origin);
    if (!blames_rows) throw Error(error);
    if (end - first == 1) return Refuse(batch, first, error);
    SendRows(batch, parts, first, (first + end) / 2);
    SendRows(batch, parts, (first + end) / 2, end);
  }

  const Settings& settings_;
  const SinkPlan& plan_;
  std::string run_id_;
  Client client_;
  std::string series_;
  std::vector<CheckedBatch> refused_;
  int64_t room_ = 0;
};

/// The receiver cannot be asked what it has, so a run that may have sent anything is resumed and never started over.
class SentForGood final : public NothingToCommit {
 public:
  bool HasPublished() override { return true; }
};

class HttpSink final : public Sink {
 public:
  explicit HttpSink(const Options& options)
      : settings_{.endpoint = Endpoint::From(options),
                  .method = options.String(kMethod),
                  .body = options.Has(kBody) ? options.String(kBody) : Formatted("{{{{{}}}}}", kWholeRow),
                  .batch_rows = options.Integer(kBatchSize),
                  .batch_bytes = options.Integer(kBatchBytes),
                  .batch_body = ReplaceAll(options.String(kBatchBody), R"("{{rows}}")", "{{rows}}"),
                  .by_line = options.String(kFormat) == "jsonl",
                  .key_header = options.String(kKeyHeader),
                  .is_ordered = options.Boolean(kOrdered)} {
    Endpoint& endpoint = settings_.endpoint;
    if (endpoint.content_type.empty())
      endpoint.content_type = settings_.by_line ? "application/x-ndjson" : "application/json";
    if (options.Has(kBatchBody) && (!options.Has(kBatchSize) || !settings_.batch_body.contains("{{rows}}")))
      throw options.Mistake(kBatchBody, "'batch_body' needs {{rows}} in it, and 'batch_size'");
    if (!options.Has(kBody) && settings_.syntax() != Syntax::kJson && settings_.syntax() != Syntax::kPlain)
      throw options.Mistake(kBody, Formatted("the content type {} needs a 'body'", endpoint.content_type));
    for (const auto& name : std::views::keys(endpoint.headers)) {
      if (EqualsIgnoreCase(name, settings_.key_header)) settings_.key_header.clear();  // the job makes its own keys
    }
    for (const auto& part : SplitTrimmed(endpoint.url.substr(endpoint.origin.size()), '/')) {
      if (part.size() >= kShortestSecretPart && !part.contains('{')) RegisterSecret(part.substr(0, part.find('?')));
    }
  }

  SinkTraits traits() const override { return {}; }

  SinkPlan Plan(const RunContext& /*context*/, const std::vector<TableSchema>& inputs) const override {
    SinkPlan plan;
    for (const auto& input : inputs) {
      const Parts checked(settings_, input, {.rows = Unwrap(arrow::RecordBatch::MakeEmpty(input.ToArrow()))});
      if (input.has_changes && !settings_.body.contains(kWholeRow) && !settings_.body.contains(kRowKind))
        LogWarning("the body has no {{{{_op}}}}, so deletes of {} look like any other row", input.id.ToString());
      Target& target = plan.targets.emplace_back(
          Target::Like(input, settings_.endpoint.origin, settings_.key_header.empty() ? Way::kPlain : Way::kMarked,
                       settings_.is_ordered || input.has_changes ? Feed::kInOrder : Feed::kAnyOrder));
      target.exactly_once = false;
    }
    return plan;
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& /*context*/, SinkPlan& /*plan*/) const override {
    return std::make_unique<SentForGood>();
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& rejects) const override {
    return std::make_unique<store::DirectWriter>(MakePieceLoader(context, plan), rejects);
  }

  std::unique_ptr<PieceLoader> MakePieceLoader(const RunContext& context, const SinkPlan& plan) const override {
    return std::make_unique<Sender>(settings_, context, plan);
  }

 private:
  Settings settings_;
};

}  // namespace

void RegisterSink(Registry& registry) {
  registry.sinks.push_back(
      {.name = "Http",
       .aliases = {"https", "webhook", "webhook-sink"},
       .summary = "Rows to an HTTP API or a webhook, alone or in batches.",
       .example = R"(url = "https://localhost/hooks", body = {text = "order {{id}} is {{status}}"})",
       .options = Endpoint::Table() + OptionTable{kMethod, kBody, kBatchSize, kBatchBytes, kBatchBody, kFormat,
                                                  kKeyHeader, kOrdered, kMode},
       .make = [](const Options& options) { return std::make_unique<HttpSink>(options); }});
}

}  // namespace culvert::http
