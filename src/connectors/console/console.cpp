#include <algorithm>

#include "connectors/builtin.h"
#include "formats/display.h"

namespace culvert {
namespace {

constexpr Option kPrint{.key = "log.print.data",
                        .type = OptionType::kBoolean,
                        .fallback = "true",
                        .help = "Print the rows, or only count them.",
                        .role = OptionRole::kTuning};
constexpr Option kDelay{.key = "log.print.delay.ms",
                        .type = OptionType::kInteger,
                        .fallback = "0",
                        .help = "Pause for each row.",
                        .role = OptionRole::kTuning,
                        .max = 3'600'000};
constexpr Option kLimit{
    .key = "limit",
    .type = OptionType::kInteger,
    .fallback = "-1",
    .help = "Print at most this many rows between checkpoints, and only count the rest; -1 for all.",
    .role = OptionRole::kTuning,
    .min = -1};

class ConsoleWriter final : public Writer {
 public:
  ConsoleWriter(const SinkPlan& plan, int64_t limit, Milliseconds delay, std::stop_token cancel)
      : plan_(plan), limit_(limit), delay_(delay), cancel_(std::move(cancel)) {}

  void Write(const Batch& batch) override {
    const Batch shown = batch.Slice(0, limit_ < 0 ? batch.size() : std::min(batch.size(), limit_ - printed_));
    printed_ += shown.size();
    if (shown.size() > 0) PrintRows(plan_.targets[batch.table].schema, {&shown, 1});
    if (delay_.count() > 0) SleepUntil(Clock::now() + delay_ * batch.size(), cancel_);
  }

  std::vector<Json> Prepare() override {
    printed_ = 0;
    return {};
  }

 private:
  const SinkPlan& plan_;
  int64_t limit_;
  int64_t printed_ = 0;
  Milliseconds delay_;
  std::stop_token cancel_;
};

class ConsoleSink final : public Sink {
 public:
  explicit ConsoleSink(const Options& options)
      : limit_(options.Boolean(kPrint) ? options.Integer(kLimit) : 0), delay_(options.Integer(kDelay)) {}

  SinkTraits traits() const override { return {}; }

  SinkPlan Plan(const RunContext& /*context*/, const std::vector<TableSchema>& inputs) const override {
    SinkPlan plan;
    for (const auto& input : inputs)
      plan.targets.push_back(
          Target::Like(input, "console", Way::kPlain, limit_ != 0 ? Feed::kInOrder : Feed::kAnyOrder));
    return plan;
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& /*context*/, SinkPlan& /*plan*/) const override {
    return std::make_unique<NothingToCommit>();
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& /*rejects*/) const override {
    return std::make_unique<ConsoleWriter>(plan, limit_, delay_, context.cancel);
  }

 private:
  int64_t limit_;
  Milliseconds delay_;
};

}  // namespace

void RegisterConsole(Registry& registry) {
  registry.sinks.push_back({.name = "Console",
                            .aliases = {"ConsoleSink"},
                            .summary = "Standard output: a table on a terminal, else JSON Lines.",
                            .example = "log.print.data = true",
                            .options = OptionTable{kPrint, kDelay, kLimit} + IgnoredOptions("serializer"),
                            .make = [](const Options& options) { return std::make_unique<ConsoleSink>(options); }});
}

}  // namespace culvert
