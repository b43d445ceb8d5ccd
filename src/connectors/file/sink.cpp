#include <algorithm>
#include <set>

#include "api/placeholders.h"
#include "api/scheduled.h"
#include "base/formatted.h"
#include "connectors/file/destination.h"
#include "connectors/file/partition_scope.h"
#include "connectors/file/plugins.h"
#include "connectors/file/read_back.h"
#include "connectors/file/writer.h"
#include "data/java_time.h"

namespace culvert::file {
namespace {

class FileCommitter final : public Committer {
 public:
  FileCommitter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
      : plan_(plan), destinations_(Destination::ForPlan(settings, context, plan)) {}

  void Begin() override {}

  void Commit(std::span<const Json> committables) override {
    std::map<size_t, Strings> by_target;
    for (const auto& item : committables) by_target[item.at("target")].push_back(item.at("file"));
    for (const auto& [target, staged] : by_target) destinations_.at(target)->Commit(staged);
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

class FileSink final : public Sink, public VerifiableSink, public ScheduledSink {
 public:
  FileSink(SinkSettings settings, TargetReader reader) : settings_(std::move(settings)), reader_(std::move(reader)) {}

  SinkTraits traits() const override {
    const Format format = settings_.encoding.format;
    return {.single_pass = settings_.single_file,
            .overwrites = settings_.mode.replaces(),
            .untyped_text = (format == Format::kCsv || format == Format::kTsv) && !settings_.encoding.needs_types,
            .location = (settings_.store.is_local() ? "local" : settings_.store.prefix()) +
                        (settings_.single_file ? " file" : " folder")};
  }

  SinkPlan Plan(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    const FileSystemPtr files = settings_.store.Connect(context.cancel);
    const std::string pattern = ReplaceAll(
        ReplaceAll(settings_.store.path(), "${now}", FormatNow(settings_.path_time_pattern)), "${uuid}", RandomId());
    if (context.streaming && settings_.mode.replaces() && settings_.flavor == Flavor::kCulvert)
      LogWarning("a streaming job does not end, so it never replaces the files that are there; use mode append");
    SinkPlan plan;
    for (const auto& input : inputs) {
      const std::string filled = PathFor(pattern, input, inputs.size());
      const std::string name = files->prefix() + filled;
      if (settings_.single_file && std::ranges::contains(plan.targets, name, &Target::name)) {
        throw Error(Code::kJob, Formatted("several tables would go to the one file '{}'", name),
                    "put ${table_name} in the path, or name a folder with a '/' at its end");
      }
      const std::string path = Resolved(filled);
      const std::string before = Destination::Inspect(settings_, *files, path);
      if (!context.replans) settings_.mode.CheckTarget(name, files->Stat(path).has_value(), !before.empty());
      const bool has_one_writer = settings_.single_file || settings_.exact_names;
      Target target = settings_.TargetFor(input, name, Way::kStaged, has_one_writer ? Feed::kInOrder : Feed::kAnyOrder);
      if (settings_.single_file && !before.empty() && !settings_.mode.replaces())
        CheckAppendable(context, {.name = name, .file = files->Open(FileEntry::FromStamp(path, before))},
                        target.schema);
      if (!settings_.mode.replace_where.empty()) static_cast<void>(PartitionScope(settings_, target.schema, path));
      plan.targets.push_back(std::move(target));
      plan.details.push_back({{"path", path}, {"before", before}});
    }
    return plan;
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& context, SinkPlan& plan) const override {
    return std::make_unique<FileCommitter>(settings_, context, plan);
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& rejects) const override {
    return MakeFileWriter(settings_, context, plan, rejects);
  }

  std::vector<ReadBack> ReadTargets(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    const FileSystemPtr files = settings_.store.Connect(context.cancel);
    std::vector<ReadBack> targets;
    targets.reserve(inputs.size());
    for (const auto& input : inputs)
      targets.push_back(reader_.Read(settings_, *files, PathFor(settings_.store.path(), input, inputs.size()), input));
    return targets;
  }

  const SaveMode& mode() const override { return settings_.mode; }

  std::string PlaceOf(const TableId& input) const override {
    const std::string& path = settings_.store.path();
    return path.contains("${now}") || path.contains("${uuid}") ? "" : PathFor(path, {.id = input}, /*tables=*/2);
  }

  std::unique_ptr<Sink> ForSomeTables() const override {
    auto sink = std::make_unique<FileSink>(*this);
    sink->has_other_tables_ = true;
    return sink;
  }

  Strings Leftovers(const RunContext& context, const std::vector<TableSchema>& inputs, bool removes) const override {
    if (settings_.single_file) return {};  // it shows nothing of an unfinished run
    const FileSystemPtr files = settings_.store.Connect(context.cancel);
    std::set<std::string> folders;
    for (const auto& input : inputs) folders.insert(Resolved(PathFor(settings_.store.path(), input, inputs.size())));
    Strings places;
    for (const auto& folder : folders)
      places.append_range(Destination::Leftovers(settings_, context, files, folder, removes));
    return places;
  }

  std::unique_ptr<Sink> Adding() const override {
    auto sink = std::make_unique<FileSink>(*this);
    sink->settings_.mode = {};
    return sink;
  }

 private:
  std::string Resolved(const std::string& path) const {
    return settings_.store.is_local() ? std::filesystem::weakly_canonical(std::filesystem::absolute(path)).string()
                                      : path;
  }

  std::string PathFor(std::string path, const TableSchema& input, size_t tables) const {
    const auto as_one_name = [](const std::string& text) {
      const std::string escaped = ReplaceAll(text, "/", "%2F");
      return escaped.starts_with('.') ? "%2E" + escaped.substr(1) : escaped;
    };
    if ((tables > 1 || has_other_tables_) && settings_.flavor == Flavor::kCulvert && !settings_.single_file &&
        !path.contains("${"))
      path = JoinPath(path, input.id.schema.empty() || input.id.schema == "public" ? "${table_name}"
                                                                                   : "${schema_name}.${table_name}");
    return FillPlaceholders(path, input, as_one_name);
  }

  void CheckAppendable(const RunContext& context, FileInput old, const TableSchema& table) const {
    const Encoding& encoding = settings_.encoding;
    const std::string name = old.name;
    old.codec = DetectCodec(old.file->Read(0, 16), name);
    const bool is_wide = IsWideEncoding(ExamineTextStart(old.file->Read(0, 4)).encoding);
    if (!HasLines(encoding.format) || !encoding.charset.empty() || encoding.archive != Archive::kNone ||
        old.codec != encoding.codec || is_wide)
      throw Error(Code::kJob, Formatted("rows cannot be added to the existing file '{}'", name),
                  "use mode replace, or write to a folder");
    if ((encoding.format != Format::kCsv && encoding.format != Format::kTsv) || !encoding.dialect.header) return;
    const Strings names = csv::MakeInput({.encoding = std::string(kUtf8)}, encoding.dialect)
                              ->Describe(context, FileList::Of(std::move(old)), {.text_is_enough = true})
                              .table.ColumnNames();
    if (std::ranges::equal(names, table.ColumnNames(), EqualsIgnoreCase)) return;
    throw Error(Code::kJob,
                Formatted("'{}' has the columns {}, but the new rows have {}", name, Join(names, ", "),
                          Join(table.ColumnNames(), ", ")),
                "choose and order the columns with the sink's option sink_columns");
  }

  SinkSettings settings_;
  TargetReader reader_;
  bool has_other_tables_ = false;
};

}  // namespace

std::unique_ptr<Sink> MakeSink(const Options& options, Flavor flavor, System system) {
  SinkSettings settings(options, flavor, system);
  if (settings.store.path() == "-") return MakeStandardOutput(std::move(settings));
  return std::make_unique<FileSink>(std::move(settings), TargetReader(options, system));
}

}  // namespace culvert::file
