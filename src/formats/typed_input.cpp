#include "formats/typed_input.h"

#include <arrow/array/util.h>

#include <algorithm>
#include <numeric>

#include "base/formatted.h"
#include "base/threads.h"
#include "data/calendar.h"
#include "data/cast.h"
#include "formats/file_columns.h"
#include "formats/foreign_rows.h"

namespace culvert {
namespace {

using arrow::Type;
using Opener = std::function<std::unique_ptr<TypedFile>(const FileInput&)>;

/// A schema that declares a timestamp to be a time asks for its time of day.
ArrayPtr TimeOfDay(const arrow::Array& timestamps, const ColumnErrors& errors) {
  const ArrayPtr micros = CastColumn(arrow::MakeArray(timestamps.data()), {.type = WallClockType()}, errors);
  const auto data = micros->data()->Copy();
  std::vector<int64_t> times(data->offset + data->length);
  for (size_t i = 0; i < times.size(); ++i) times[i] = FloorRemainder(data->GetValues<int64_t>(1, 0)[i], kMicrosPerDay);
  data->buffers[1] = arrow::Buffer::FromVector(std::move(times));
  data->type = TimeType();
  return arrow::MakeArray(data);
}

/// Runs `step`, and says of a library's failure what was being read.
template <typename Step>
auto Reading(std::string_view format_name, const Step& step) {
  try {
    return step();
  } catch (...) {
    const Error error = CurrentError();
    if (error.code() != Code::kFailed || !error.hint().empty()) throw;
    ThrowDamaged(Formatted("cannot read this as {}: {}", format_name, error.what()));
  }
}

/// Old Hive files call their columns `_col0` and so on; a declared schema then names them.
TableSchema ColumnsOf(const TypedFile& file, const TableSchema* declared) {
  TableSchema table;
  for (const auto& field : file.fields()) {
    const size_t index = table.columns.size();
    if (!IsUtf8(field->name())) ThrowDamaged("a column's name is not UTF-8 text");
    Column& column = table.columns.emplace_back(ToColumn(*field));
    if (declared != nullptr && index < declared->columns.size() && column.name == Formatted("_col{}", index) &&
        !declared->Find(column.name))
      column.name = declared->columns[index].name;
  }
  return table;
}

class Decoder final : public FileDecoder {
 public:
  Decoder(std::string_view format_name, std::unique_ptr<TypedFile> file, std::string name, const FileLayout& layout,
          const TableSchema& wanted)
      : format_name_(format_name),
        file_(std::move(file)),
        parts_(file_->parts()),
        name_(std::move(name)),
        wanted_(wanted),
        schema_(wanted.ToArrow()),
        is_declared_(layout.is_declared) {
    const TableSchema present = ColumnsOf(*file_, layout.is_declared ? &layout.table : nullptr);
    for (const auto& column : wanted.columns) {
      const size_t place = field_of_.size();
      const bool is_in_order = place < present.columns.size() && present.columns[place].name == column.name;
      const auto index = is_in_order ? place : present.Find(column.name);
      const bool is_another = index && present.columns[*index].name != column.name &&
                              layout.table.Find(present.columns[*index].name) != layout.table.Find(column.name);
      field_of_.push_back(index && !is_another ? static_cast<int>(*index) : -1);
    }
    fields_ = field_of_;
    std::ranges::sort(fields_);
    fields_.erase(std::ranges::unique(fields_).begin(), fields_.end());
    std::erase(fields_, -1);
    if (fields_.empty() && !present.columns.empty()) fields_.push_back(0);  // to count the rows by
    if (layout.is_final) RefuseNewColumns(present.ColumnNames(), layout);
  }

  bool has_pieces() const override { return !parts_.empty(); }

  std::optional<FilePiece> PieceAfter(const std::optional<FilePiece>& previous) override {
    const FilePiece before = previous.value_or(FilePiece{});
    if (before.end >= std::ssize(parts_)) return std::nullopt;
    return FilePiece{before.end, before.end + 1, before.end_line, before.end_line + parts_[before.end]};
  }

  void Start(const FilePiece& piece) override {
    Reading(format_name_, [&] { file_->Start(fields_, piece.begin, piece.end); });
    next_row_ = piece.first_line;
  }

  std::optional<CheckedBatch> Next() override {
    if (next_row_ == 0) Start({.end = std::ssize(parts_)});
    return Reading(format_name_, [&]() -> std::optional<CheckedBatch> {
      RowErrors own_errors;
      const auto rows = file_->Next(own_errors);
      if (rows == nullptr) return std::nullopt;
      CheckedBatch result{.batch = {.file = name_, .lines = std::vector<int64_t>(rows->num_rows())}};
      arrow::ArrayVector arrays;
      for (const auto& [index, column] : std::views::enumerate(wanted_.columns)) {
        if (field_of_[index] < 0) {
          arrays.push_back(Unwrap(arrow::MakeArrayOfNull(column.type, rows->num_rows())));
          continue;
        }
        const ColumnErrors errors{result.errors, static_cast<int>(index)};
        const auto place = static_cast<int>(std::ranges::lower_bound(fields_, field_of_[index]) - fields_.begin());
        for (const auto& error : own_errors) {
          if (error.column == place) errors.Add(error.row, error.value, error.reason);
        }
        const ArrayPtr array = NormalizeValues(rows->column(place), errors);
        const bool takes_time =
            is_declared_ && array->type_id() == Type::TIMESTAMP && column.type->id() == Type::TIME64;
        arrays.push_back(takes_time ? TimeOfDay(*array, errors) : CastColumn(array, column, errors));
      }
      result.batch.rows = arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(arrays));
      std::ranges::iota(result.batch.lines, std::exchange(next_row_, next_row_ + rows->num_rows()));
      return result;
    });
  }

 private:
  std::string_view format_name_;
  std::unique_ptr<TypedFile> file_;
  std::vector<int64_t> parts_;
  std::string name_;
  const TableSchema& wanted_;
  std::shared_ptr<arrow::Schema> schema_;
  bool is_declared_;
  std::vector<int> field_of_;  ///< By wanted column; -1 if the file lacks it.
  std::vector<int> fields_;
  int64_t next_row_ = 0;  ///< 0 before Start.
};

class Input final : public InputFormat {
 public:
  Input(std::string_view format_name, Opener open) : format_name_(format_name), open_(std::move(open)) {}

  FileLayout Describe(const RunContext& context, const FileList& files, const LayoutRequest& request) const override {
    FileLayout layout{.is_declared = request.declared.has_value(), .is_final = request.more_may_come};
    constexpr size_t kMaxTasks = 64;
    std::vector<FileLayout> found(std::min(files.size, kMaxTasks));
    ParallelFor(found.size(), context.parallelism, [&](size_t /*worker*/, size_t task) {
      for (size_t index = files.size * task / found.size(); index < files.size * (task + 1) / found.size(); ++index) {
        if (context.cancel.stop_requested()) throw Error(Code::kFailed, "stopped while looking for column types");
        files.visit(index, [&](const FileInput& input) {
          Reading(format_name_, [&] {
            const auto file = open_(input);
            UniteColumns(ColumnsOf(*file, request.declared ? &*request.declared : nullptr), found[task].table);
            for (const int64_t rows : file->parts()) found[task].estimated_rows += rows;
          });
          return true;
        });
      }
    });
    for (const FileLayout& some : found) {
      UniteColumns(some.table, layout.table);
      layout.estimated_rows += some.estimated_rows;
    }
    if (request.declared) {
      if (!layout.table.columns.empty())
        layout.table.IndexesOf(request.declared->ColumnNames());  // throws for one that is missing
      layout.table = *request.declared;
    }
    return layout;
  }

  std::unique_ptr<FileDecoder> Open(const RunContext& /*context*/, const FileInput& input, const FileLayout& layout,
                                    const TableSchema& wanted) const override {
    return Reading(format_name_,
                   [&] { return std::make_unique<Decoder>(format_name_, open_(input), input.name, layout, wanted); });
  }

 private:
  std::string_view format_name_;
  Opener open_;
};

}  // namespace

std::unique_ptr<InputFormat> MakeTypedInput(std::string_view format_name, Opener open) {
  return std::make_unique<Input>(format_name, std::move(open));
}

}  // namespace culvert
