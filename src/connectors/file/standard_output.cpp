#include <unistd.h>

#include "connectors/file/encoded_file.h"
#include "connectors/file/writer.h"

namespace culvert::file {
namespace {

bool Streams(const Encoding& encoding) {
  return HasLines(encoding.format) && encoding.codec == Codec::kNone && encoding.archive == Archive::kNone;
}

class Output final : public ByteSink {
 public:
  explicit Output(bool streams) : streams_(streams) {}

  void Close() override {
    const auto held = StreamOf(held_.Contents());
    for (auto chunk = held->Next(); !chunk.empty(); chunk = held->Next()) Print(chunk);
  }

 private:
  static void Print(std::string_view bytes) { WriteFully(STDOUT_FILENO, bytes, "standard output"); }

  void Append(std::string_view bytes) override { streams_ ? Print(bytes) : held_.Write(bytes); }

  bool streams_;
  ScratchFile held_;
};

class OutputWriter final : public Writer {
 public:
  OutputWriter(const SinkSettings& settings, const RunContext& context, const TableSchema& table, RejectSink& rejects)
      : settings_(settings),
        columns_(settings.FileColumns(table)),
        rejects_(rejects),
        file_(settings.encoding, context, table, std::make_unique<Output>(Streams(settings.encoding)), table.id.table) {
  }

  void Write(const Batch& batch) override { file_.Write(*settings_.WritableRows(batch, columns_, {}, rejects_).rows); }

  /// A job whose output does not stream has a single pass, so this is its end.
  std::vector<Json> Prepare() override {
    if (!Streams(settings_.encoding)) file_.Close();
    return {};
  }

 private:
  const SinkSettings& settings_;
  std::vector<int> columns_;
  RejectSink& rejects_;
  EncodedFile file_;
};

class StandardOutput final : public Sink {
 public:
  explicit StandardOutput(SinkSettings settings) : settings_(std::move(settings)) {
    if (settings_.mode.atomic || !settings_.mode.replace_where.empty())
      throw Error(Code::kJob, "standard output cannot take back or replace rows", "leave out atomic and replace_where");
  }

  SinkTraits traits() const override {
    const Format format = settings_.encoding.format;
    return {.single_pass = !Streams(settings_.encoding),
            .untyped_text = (format == Format::kCsv || format == Format::kTsv) && !settings_.encoding.needs_types};
  }

  SinkPlan Plan(const RunContext& /*context*/, const std::vector<TableSchema>& inputs) const override {
    if (inputs.size() != 1)
      throw Error(Code::kJob, "only one table can go to standard output in a file format",
                  "choose one, or name a folder");
    return {{settings_.TargetFor(inputs[0], "standard output", Way::kPlain, Feed::kInOrder)}};
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& /*context*/, SinkPlan& /*plan*/) const override {
    return std::make_unique<NothingToCommit>();
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& rejects) const override {
    return std::make_unique<OutputWriter>(settings_, context, plan.targets[0].schema, rejects);
  }

 private:
  SinkSettings settings_;
};

}  // namespace

std::unique_ptr<Sink> MakeStandardOutput(SinkSettings settings) {
  return std::make_unique<StandardOutput>(std::move(settings));
}

}  // namespace culvert::file
