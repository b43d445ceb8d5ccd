#include <algorithm>
#include <format>
#include <set>

#include "api/placeholders.h"
#include "connectors/builtin.h"
#include "connectors/file/destination.h"
#include "connectors/file/sink_options.h"

namespace culvert::file {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxOpenFiles = 4;

std::vector<std::unique_ptr<Destination>> DestinationsOf(const SinkSettings& settings, const RunContext& context,
                                                         const SinkPlan& plan) {
  std::vector<std::unique_ptr<Destination>> destinations;
  destinations.reserve(plan.targets.size());
  for (size_t i = 0; i < plan.targets.size(); ++i)
    destinations.push_back(Destination::Make(settings, context, plan.targets[i], plan.details[i]));
  return destinations;
}

class FileWriter final : public Writer {
 public:
  FileWriter(const SinkSettings& settings, RunContext context, const SinkPlan& plan)
      : settings_(settings),
        context_(std::move(context)),
        plan_(plan),
        destinations_(DestinationsOf(settings, context_, plan)) {}

  void Write(const Batch& batch) override {
    for (int64_t done = 0; done < batch.size();) {
      OpenFile& open = FileFor(batch.table);
      const int64_t room = settings_.rows_per_file > 0 ? settings_.rows_per_file - open.rows : batch.size();
      const int64_t rows = std::min(room, batch.size() - done);
      open.encoder->Write(*batch.rows->Slice(done, rows));
      done += rows;
      open.rows += rows;
      if (open.rows == settings_.rows_per_file) Close(batch.table);
    }
  }

  std::vector<Json> Prepare() override {
    while (!open_.empty()) Close(open_.begin()->first);
    return std::exchange(closed_, {});
  }

 private:
  struct OpenFile {
    std::unique_ptr<DurableFile> file;
    std::unique_ptr<FileEncoder> encoder;
    int64_t rows = 0;
  };

  /// Sources read their tables in order, so the earliest open file is the one that is done with.
  OpenFile& FileFor(size_t table) {
    if (const auto found = open_.find(table); found != open_.end()) return found->second;
    if (open_.size() == (settings_.single_file ? 1 : kMaxOpenFiles)) Close(open_.begin()->first);
    if (settings_.single_file && !begun_.insert(table).second) {
      throw Error(Code::kFailed, "the source mixes its tables, so they cannot go to one file each", "write to folders");
    }
    OpenFile open{destinations_[table]->Stage()};
    open.encoder = settings_.output(context_, plan_.targets[table].schema, *open.file);
    return open_[table] = std::move(open);
  }

  void Close(size_t table) {
    const OpenFile open = std::move(open_.extract(table).mapped());
    open.encoder->End();
    open.file->Close();
    closed_.push_back({{"target", table}, {"file", open.file->path().string()}});
  }

  const SinkSettings& settings_;
  RunContext context_;
  const SinkPlan& plan_;
  std::vector<std::unique_ptr<Destination>> destinations_;
  std::map<size_t, OpenFile> open_;
  std::set<size_t> begun_;
  std::vector<Json> closed_;
};

class FileCommitter final : public Committer {
 public:
  FileCommitter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
      : plan_(plan), destinations_(DestinationsOf(settings, context, plan)) {}

  void Begin() override {}

  void Commit(std::span<const Json> committables) override {
    for (const auto& item : committables)
      destinations_.at(item.at("target"))->Commit(item.at("file").get<std::string>());
  }

  void DiscardUncommitted() override {
    for (const auto& destination : destinations_) destination->DiscardUncommitted();
  }

  void Finish(std::span<const int64_t> rows_written) override {
    std::map<std::string, int64_t> rows_by_path;  // tables may share a folder
    for (size_t i = 0; i < rows_written.size(); ++i) rows_by_path[plan_.targets[i].name] += rows_written[i];
    for (size_t i = 0; i < rows_written.size(); ++i) destinations_[i]->Finish(rows_by_path[plan_.targets[i].name]);
  }

  bool HasPublished() override { return std::ranges::any_of(destinations_, &Destination::HasPublished); }

  void Abort(bool take_back) override {
    for (const auto& destination : destinations_) destination->Abort(take_back);
  }

 private:
  const SinkPlan& plan_;
  std::vector<std::unique_ptr<Destination>> destinations_;
};

class FileSink final : public Sink {
 public:
  FileSink(const Options& options, Flavor flavor) : options_(ReadSinkOptions(options, flavor)), flavor_(flavor) {}

  SinkTraits traits() const override {
    const SinkSettings& settings = options_.settings;
    return {.single_pass = settings.single_file,
            .overwrites = settings.mode.replaces(),
            .untyped_text = settings.format == Format::kCsv || settings.format == Format::kTsv,
            .location = settings.single_file ? "local file" : "local folder"};
  }

  SinkPlan Plan(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    const SinkSettings& settings = options_.settings;
    SinkPlan plan;
    for (const auto& input : inputs) {
      const std::string name = PathFor(input, inputs.size());
      if (settings.single_file && std::ranges::contains(plan.targets, name, &Target::name)) {
        throw Error(Code::kJob, std::format("several tables would go to the one file '{}'", name),
                    "put ${table_name} in the path, or name a folder with a '/' at its end");
      }
      const Path path = fs::weakly_canonical(fs::absolute(name));
      const std::string before = Destination::Inspect(settings, path);
      settings.mode.CheckTarget(name, fs::exists(path), !before.empty());
      Target target = Target::Like(input, name, Way::kStaged, settings.single_file ? Feed::kInOrder : Feed::kAnyOrder);
      if (!options_.columns.empty()) {
        target.sources = input.IndexesOf(FillColumnPlaceholders(options_.columns, input));
        target.schema.Project(target.sources);
      }
      if (settings.single_file && !before.empty() && !settings.mode.replaces())
        CheckAppendable(context, path, target.schema);
      plan.targets.push_back(std::move(target));
      plan.details.push_back({{"path", path.string()}, {"before", before}});
    }
    return plan;
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& context, SinkPlan& plan) const override {
    return std::make_unique<FileCommitter>(options_.settings, context, plan);
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& /*rejects*/) const override {
    return std::make_unique<FileWriter>(options_.settings, context, plan);
  }

 private:
  std::string PathFor(const TableSchema& input, size_t tables) const {
    const auto as_one_name = [](const std::string& text) {
      const std::string escaped = ReplaceAll(text, "/", "%2F");
      return escaped.starts_with('.') ? "%2E" + escaped.substr(1) : escaped;
    };
    std::string path = options_.path;
    const bool needs_subfolders =
        tables > 1 && flavor_ == Flavor::kCulvert && !options_.settings.single_file && !path.contains("${");
    if (needs_subfolders)
      path = Path(path) / (input.id.schema.empty() || input.id.schema == "public" ? "${table_name}"
                                                                                  : "${schema_name}.${table_name}");
    return FillPlaceholders(path, input, as_one_name);
  }

  void CheckAppendable(const RunContext& context, const Path& path, const TableSchema& table) const {
    const Format format = options_.settings.format;
    if (format == Format::kParquet || format == Format::kJsonArray) {
      throw Error(Code::kJob, std::format("rows cannot be added to the existing file '{}'", path.string()),
                  "use mode replace, or write to a folder");
    }
    if (format == Format::kJsonLines || !options_.dialect.header) return;
    const Strings names =
        csv::MakeInput(options_.dialect)->Describe(context, {path}, {.text_is_enough = true}).table.ColumnNames();
    if (names == table.ColumnNames()) return;
    throw Error(Code::kJob,
                std::format("'{}' has the columns {}, but the new rows have {}", path.string(), Join(names, ", "),
                            Join(table.ColumnNames(), ", ")),
                "choose and order the columns with the sink's option sink_columns");
  }

  SinkOptions options_;
  Flavor flavor_;
};

}  // namespace
}  // namespace culvert::file

namespace culvert {

void RegisterFileSinks(Registry& registry) {
  using file::Flavor;
  registry.sinks.push_back(
      {.name = "File",
       .summary = "One local CSV, JSON or Parquet file, or a folder of them.",
       .example = R"(path = "out/${table_name}.parquet", mode = replace)",
       .options = file::SinkOptionTable(),
       .make = [](const Options& given) { return std::make_unique<file::FileSink>(given, Flavor::kCulvert); }});
  registry.sinks.push_back(
      {.name = "LocalFile",
       .summary = "File with SeaTunnel's defaults: the path is a folder, and CSV has no header.",
       .example = R"(path = "/data/orders", file_format_type = parquet, compress_codec = zstd)",
       .options = file::SinkOptionTable(),
       .make = [](const Options& given) { return std::make_unique<file::FileSink>(given, Flavor::kSeaTunnel); }});
}

}  // namespace culvert
