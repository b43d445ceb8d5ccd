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

class ConsoleWriter final : public Writer {
 public:
  ConsoleWriter(const SinkPlan& plan, bool prints, Milliseconds delay, std::stop_token cancel)
      : plan_(plan), prints_(prints), delay_(delay), cancel_(std::move(cancel)) {}

  void Write(const Batch& batch) override {
    if (prints_) PrintRows(plan_.targets[batch.table].schema, {&batch, 1});
    if (delay_.count() > 0) SleepUntil(Clock::now() + delay_ * batch.size(), cancel_);
  }

  std::vector<Json> Prepare() override { return {}; }

 private:
  const SinkPlan& plan_;
  bool prints_;
  Milliseconds delay_;
  std::stop_token cancel_;
};

class ConsoleSink final : public Sink {
 public:
  explicit ConsoleSink(const Options& options) : prints_(options.Boolean(kPrint)), delay_(options.Integer(kDelay)) {}

  SinkTraits traits() const override { return {}; }

  SinkPlan Plan(const RunContext& /*context*/, const std::vector<TableSchema>& inputs) const override {
    SinkPlan plan;
    for (const auto& input : inputs)
      plan.targets.push_back(Target::Like(input, "console", Way::kPlain, prints_ ? Feed::kInOrder : Feed::kAnyOrder));
    return plan;
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& /*context*/, SinkPlan& /*plan*/) const override {
    return std::make_unique<NothingToCommit>();
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& /*rejects*/) const override {
    return std::make_unique<ConsoleWriter>(plan, prints_, delay_, context.cancel);
  }

 private:
  bool prints_;
  Milliseconds delay_;
};

}  // namespace

void RegisterConsole(Registry& registry) {
  registry.sinks.push_back({.name = "Console",
                            .summary = "Standard output: a table on a terminal, else JSON Lines.",
                            .example = "log.print.data = true",
                            .options = {kPrint, kDelay},
                            .make = [](const Options& options) { return std::make_unique<ConsoleSink>(options); }});
}

}  // namespace culvert
