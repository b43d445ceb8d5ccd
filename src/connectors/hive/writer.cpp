#include "connectors/hive/writer.h"

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <list>

#include "base/formatted.h"
#include "connectors/file/encoded_file.h"
#include "connectors/file/partitions.h"
#include "connectors/hive/listing.h"

namespace culvert::hive {
namespace {

constexpr size_t kMaxOpenFiles = 4;

/// Turns one target's batches into rows with all of its table's columns.
struct Output {
  Output(const SinkSettings& settings, Destination& its_destination, const Target& target)
      : destination(its_destination),
        whole(destination.table().schema()),
        content(whole),
        encoding(destination.table()
                     .StorageOf(destination.table())
                     .MakeEncoding(settings.codec, destination.table().parameters())) {
    content.columns.resize(destination.table().file_columns());
    for (const Column& column : whole.columns) {
      const auto index = target.schema.Find(column.name);
      if (index && !target.schema.columns[*index].type->Equals(*column.type)) {
        throw Error(Code::kFailed,
                    Formatted("column '{}' of '{}' was altered during the run", column.name, target.name),
                    "pass --fresh to start anew");
      }
      const auto fixed =
          std::ranges::find(settings.fixed_values, column.name, [](const auto& pair) { return pair.first; });
      if (index) {
        fillings.emplace_back(static_cast<int>(*index));
      } else if (fixed != settings.fixed_values.end() && !fixed->second.empty()) {
        fillings.emplace_back(ParsePartitionValue(column, fixed->second));
      } else {
        fillings.emplace_back(arrow::MakeNullScalar(column.type));
      }
    }
    whole.IndexesOf(target.schema.ColumnNames());  // throws for one that was dropped
    if (!destination.table().is_partitioned()) return;
    partitioner.emplace(Strings(std::from_range, whole.ColumnNames() | std::views::drop(content.columns.size())), "",
                        whole,
                        std::vector(std::from_range, std::views::iota(0, static_cast<int>(content.columns.size()))));
  }

  Batch Widen(const Batch& batch) const {
    arrow::ArrayVector arrays;
    for (const auto& filling : fillings) {
      const int* index = std::get_if<int>(&filling);
      arrays.push_back(index != nullptr ? batch.rows->column(*index)
                                        : Unwrap(arrow::MakeArrayFromScalar(*std::get<1>(filling), batch.size())));
    }
    return {.rows = arrow::RecordBatch::Make(whole.ToArrow(), batch.size(), std::move(arrays))};
  }

  /// The errors count columns as the target does.
  RowErrors Check(const Batch& widened) const {
    RowErrors errors;
    for (int column = 0; encoding.check && column < std::ssize(content.columns); ++column)
      encoding.check(*widened.rows->column(column), {errors, column});
    if (partitioner) partitioner->Check(widened, errors);
    for (int column = static_cast<int>(content.columns.size()); column < std::ssize(whole.columns); ++column) {
      if (whole.columns[column].type->id() != arrow::Type::STRING) continue;
      for (const auto& [row, cell] : std::views::enumerate(CellsOf(*widened.rows->column(column)))) {
        if (cell == file::kNullPartition) ColumnErrors{errors, column}.Add(row, cell, "is Hive's name for NULL");
      }
    }
    for (RowError& error : errors) {
      const int* index = std::get_if<int>(&fillings[error.column]);
      error.column = index != nullptr ? *index : -1;
    }
    return errors;
  }

  Destination& destination;
  TableSchema whole;
  TableSchema content;  ///< The columns of the files.
  file::Encoding encoding;
  std::vector<std::variant<int, std::shared_ptr<arrow::Scalar>>> fillings;  ///< A column of the target, or a constant.
  std::optional<file::Partitioner> partitioner;
};

class HiveWriter final : public Writer {
 public:
  HiveWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan, RejectSink& rejects)
      : settings_(settings),
        context_(context),
        plan_(plan),
        rejects_(rejects),
        destinations_(settings, context, plan) {}

  void Write(const Batch& batch) override {
    Output& output =
        outputs_.try_emplace(batch.table, settings_, destinations_.At(batch.table), plan_.targets[batch.table])
            .first->second;
    Batch rows = output.Widen(batch);
    if (const CheckedBatch checked{batch, output.Check(rows)}; !checked.errors.empty()) {
      rejects_.Add({&checked, 1});
      rows = output.Widen(checked.GoodRows());
    }
    if (rows.size() == 0) return;
    if (!output.partitioner) return Append(batch.table, "", *rows.rows);
    const int64_t before = output.partitioner->bytes_in_memory();
    output.partitioner->Add(rows);
    waiting_bytes_ += output.partitioner->bytes_in_memory() - before;
    if (waiting_bytes_ >= context_.PieceBytes() * 2) Unload(/*all=*/false);
  }

  std::vector<Json> Prepare() override {
    Unload(/*all=*/true);
    while (!open_.empty()) CloseEarliest();
    for (auto& output : std::views::values(outputs_)) output.destination.Sync();
    outputs_.clear();
    return std::exchange(closed_, {});
  }

 private:
  struct OpenFile {
    size_t target;
    StagedFile staged;
    std::unique_ptr<file::EncodedFile> file;
  };

  /// Takes the rows that wait out of memory: into files, or unless `all`, into the partitioners' scratch files.
  void Unload(bool all) {
    for (auto& [target, output] : outputs_) {
      const auto append = [&](const std::string& partition, const arrow::RecordBatch& rows) {
        Append(target, partition, rows);
      };
      if (output.partitioner && all) output.partitioner->Drain(append);
      if (output.partitioner && !all) output.partitioner->Spill(outputs_.size() == 1 ? kMaxOpenFiles : 0, append);
    }
    waiting_bytes_ = 0;
  }

  void Append(size_t target, const std::string& partition, const arrow::RecordBatch& rows) {
    auto open = std::ranges::find_if(
        open_, [&](const OpenFile& each) { return each.target == target && each.staged.partition == partition; });
    if (open == open_.end()) {
      if (open_.size() == kMaxOpenFiles) CloseEarliest();
      const Output& output = outputs_.at(target);
      StagedFile staged = output.destination.NewFile(partition);
      staged.name += output.encoding.suffix;
      open = open_.insert(open_.end(),
                          {target, staged,
                           std::make_unique<file::EncodedFile>(output.encoding, context_, output.content,
                                                               output.destination.Stage(staged), staged.name)});
    }
    open->file->Write(rows);
    open->staged.rows += rows.num_rows();
  }

  void CloseEarliest() {
    open_.front().file->Close();
    closed_.emplace_back(open_.front().staged)["target"] = open_.front().target;
    open_.pop_front();
  }

  const SinkSettings& settings_;
  RunContext context_;
  const SinkPlan& plan_;
  RejectSink& rejects_;
  Destinations destinations_;
  std::map<size_t, Output> outputs_;
  int64_t waiting_bytes_ = 0;
  std::list<OpenFile> open_;
  std::vector<Json> closed_;
};

}  // namespace

Destinations::Destinations(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
    : settings_(settings), context_(context), plan_(plan), session_(settings.cluster, context.cancel) {}

Destination& Destinations::At(size_t target) {
  const std::string& name = plan_.targets.at(target).name;
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  std::vector<TableSchema> inputs;
  for (const auto& [each, details] : std::views::zip(plan_.targets, plan_.details)) {
    if (each.name == name) inputs.push_back({.id = details.at("input")});
  }
  const Table table = session_.metastore().Get(plan_.targets[target].schema.id);
  return by_name_.try_emplace(name, settings_, session_, context_, table, inputs).first->second;
}

std::unique_ptr<Writer> MakeWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan,
                                   RejectSink& rejects) {
  return std::make_unique<HiveWriter>(settings, context, plan, rejects);
}

}  // namespace culvert::hive
