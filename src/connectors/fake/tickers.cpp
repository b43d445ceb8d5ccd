// The made-up sources of SeaTunnel 2.1, which give a few fixed texts.

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "api/declared_schema.h"
#include "api/single_stream_source.h"
#include "base/log_scope.h"
#include "connectors/builtin.h"
#include "data/cells.h"

namespace culvert::fake {
namespace {

constexpr Option kContent{
    .key = "content", .type = OptionType::kList, .help = "The texts to choose from.", .required = true};
constexpr Option kRate{
    .key = "rate", .type = OptionType::kInteger, .fallback = "1", .help = "Rows a second.", .min = 1, .max = 1'000'000};

const Strings& Names() {
  static const Strings names{"Ada", "Grace", "Edsger"};
  return names;
}

struct Ticking {
  Strings texts;
  int64_t rows_per_second = 0;  ///< 0 gives each text once.
};

/// A second column, if the table has one, is the time in milliseconds.
class TickReader final : public Reader {
 public:
  TickReader(const Ticking& ticking, const TableSchema& table, std::stop_token cancel)
      : ticking_(ticking), table_(table), cancel_(std::move(cancel)) {}

  void Open(const Split& split) override {
    start_ = Clock::now();
    given_ = ticking_.rows_per_second == 0 ? split.rows_done : 0;
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) override {
    constexpr int64_t kMostRows = 4096;
    std::vector<Cell> cells;
    if (ticking_.rows_per_second == 0) {
      if (given_ == std::ssize(ticking_.texts)) return End{};
      cells.assign(ticking_.texts.begin() + given_, ticking_.texts.end());
    } else {
      const auto due = [&](int64_t row) {
        return start_ + std::chrono::microseconds(row * 1'000'000 / ticking_.rows_per_second);
      };
      SleepUntil(std::min(due(given_), deadline), cancel_);
      for (const auto now = Clock::now(); due(given_ + std::ssize(cells)) <= now && std::ssize(cells) < kMostRows;)
        cells.emplace_back(ticking_.texts[random_() % ticking_.texts.size()]);
      if (cells.empty()) return Idle{};
    }
    given_ += std::ssize(cells);
    CheckedBatch rows;
    arrow::ArrayVector arrays{BuildBytes(arrow::utf8(), cells, {rows.errors, 0})};
    if (table_.columns.size() > 1)
      arrays.push_back(Unwrap(arrow::MakeArrayFromScalar(arrow::Int64Scalar(NowMs()), std::ssize(cells))));
    rows.batch.rows = arrow::RecordBatch::Make(table_.ToArrow(), std::ssize(cells), std::move(arrays));
    return rows;
  }

 private:
  const Ticking& ticking_;
  const TableSchema& table_;
  std::stop_token cancel_;
  Clock::time_point start_;
  int64_t given_ = 0;
  std::mt19937_64 random_{std::random_device{}()};
};

class TickSource final : public SingleStreamSource {
 public:
  TickSource(const Options& options, std::vector<Column> columns, Ticking ticking)
      : SingleStreamSource(
            {.id = {.table = options.Has(kOutputNameOption) ? options.String(kOutputNameOption) : "fake"},
             .columns = std::move(columns)}),
        ticking_(std::move(ticking)) {
    if (ticking_.texts.empty()) throw options.Mistake(kContent, "'content' needs at least one text");
  }

  Span span() const override { return ticking_.rows_per_second == 0 ? Span::kBounded : Span::kEndless; }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<TickReader>(ticking_, catalog.tables.front(), context.cancel);
  }

 private:
  Ticking ticking_;
};

}  // namespace
}  // namespace culvert::fake

namespace culvert {

void RegisterFakeTickers(Registry& registry) {
  using fake::Ticking;
  using fake::TickSource;
  const std::vector<Column> message{{"raw_message", arrow::utf8()}};
  registry.sources.push_back({.name = "FakeSourceStream",
                              .summary = "SeaTunnel 2.1: a name and the time in milliseconds, once a second.",
                              .example = R"(field_name = "name,age")",
                              .make = [](const Options& options) {
                                return std::make_unique<TickSource>(
                                    options, std::vector<Column>{{"f0", arrow::utf8()}, {"f1", arrow::int64()}},
                                    Ticking{fake::Names(), 1});
                              }});
  registry.sources.push_back({.name = "FakeStream",
                              .summary = "SeaTunnel 2.1: texts picked at random, in the column raw_message.",
                              .example = R"(content = ["a b", "c d"], rate = 10)",
                              .options = {fake::kContent, fake::kRate},
                              .make = [message](const Options& options) {
                                return std::make_unique<TickSource>(
                                    options, message,
                                    Ticking{options.List(fake::kContent), options.Integer(fake::kRate)});
                              }});
  registry.sources.push_back(
      {.name = "FakeGreetings",
       .summary = "SeaTunnel 2.1's Fake, which has no schema: three greetings in the column raw_message.",
       .make = [message](const Options& options) {
         Ticking ticking{fake::Names()};
         for (auto& text : ticking.texts) text.insert(0, "Hello ");
         return std::make_unique<TickSource>(options, message, ticking);
       }});
}

}  // namespace culvert
