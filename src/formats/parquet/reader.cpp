#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "base/formatted.h"
#include "data/batch_size.h"
#include "data/calendar.h"
#include "data/format_column.h"
#include "formats/parquet/parquet.h"
#include "formats/typed_input.h"
#include "io/arrow_streams.h"

namespace culvert::parquet_file {
namespace {

constexpr size_t kBatchBytes = 512 << 10;  // as encoded
constexpr int64_t kMaxBatchRows = 4096;

/// For a dictionary, as if its values were looked up.
int64_t DecodedBytes(const arrow::ArrayData& data) {
  int64_t bytes = 0;
  for (const auto& buffer : data.buffers) bytes += buffer != nullptr ? buffer->size() : 0;
  for (const auto& child : data.child_data) bytes += DecodedBytes(*child);
  if (data.dictionary != nullptr)
    bytes += DecodedBytes(*data.dictionary) / std::max<int64_t>(data.dictionary->length, 1) * data.length;
  return bytes;
}

/// How many rows of a row group to read at a time. Its encoded size says little where long values repeat, so the first
/// batch is safe even if each row is as large as the whole group, and each batch tells about the next.
class BatchSizer {
 public:
  BatchSizer() = default;
  explicit BatchSizer(const parquet::RowGroupMetaData& group) {
    constexpr int64_t kWorstFirstBytes = 64 << 20;
    constexpr int64_t kUsualExpansion = 16;
    const int64_t group_bytes = std::max<int64_t>(group.total_byte_size(), 1);
    const int64_t row_bytes = std::max<int64_t>(group_bytes / std::max<int64_t>(group.num_rows(), 1), 1);
    const auto batch_bytes = static_cast<int64_t>(BatchBytesFor(group.num_columns(), kBatchBytes));
    most_decoded_bytes_ = batch_bytes * kUsualExpansion;
    most_rows_ = std::clamp<int64_t>(batch_bytes / row_bytes, 1, kMaxBatchRows);
    rows_ = std::clamp<int64_t>(kWorstFirstBytes / group_bytes, 1, most_rows_);
  }

  int64_t rows() const { return rows_; }

  void Observe(const arrow::RecordBatch& batch) {
    constexpr int64_t kMostGrowth = 64;
    int64_t bytes = 1;
    for (const auto& column : batch.column_data()) bytes += DecodedBytes(*column);
    rows_ = std::clamp<int64_t>(most_decoded_bytes_ * batch.num_rows() / bytes, 1,
                                std::min(rows_ * kMostGrowth, most_rows_));
  }

 private:
  int64_t most_decoded_bytes_ = 0;
  int64_t most_rows_ = 1;
  int64_t rows_ = 1;
};

void CollectLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) CollectLeaves(child, leaves);
}

/// Moves the instants, and with `all` the other timestamps too, to the zone's wall clock.
std::shared_ptr<arrow::ArrayData> ToWallClock(const arrow::ArrayData& data, const std::chrono::time_zone& zone,
                                              bool all) {
  const auto moved = data.Copy();
  for (auto& child : moved->child_data) child = ToWallClock(*child, zone, all);
  if (data.type->id() != arrow::Type::TIMESTAMP || !(all || IsInstant(*data.type))) return moved;
  const int64_t second = PowerOfTen(3 * static_cast<int>(As<arrow::TimestampType>(*data.type).unit()));
  std::vector<int64_t> values(data.offset + data.length);
  std::chrono::sys_info span{};
  for (int64_t row = 0; row < data.length; ++row) {
    if (data.IsNull(row)) continue;
    const int64_t value = data.GetValues<int64_t>(1)[row];
    const std::chrono::sys_seconds time{std::chrono::seconds(FloorDivide(value, second))};
    if (time < span.begin || time >= span.end) span = zone.get_info(time);
    if (__builtin_add_overflow(value, span.offset.count() * second, &values[data.offset + row]))
      ThrowDamaged("a timestamp is out of range");
  }
  moved->buffers[1] = arrow::Buffer::FromVector(std::move(values));
  return moved;
}

class File final : public TypedFile {
 public:
  File(const InputFilePtr& bytes, const std::string& zone)
      : input_(std::make_shared<ArrowInput>(bytes)),
        buffer_bytes_(bytes->is_remote() ? 1 << 20 : 64 << 10),
        file_(input_->Guard([&] { return OpenFile(arrow::TimeUnit::MICRO); })),
        metadata_(file_->parquet_reader()->metadata()) {
    if (zone.empty()) return;
    const auto& notes = metadata_->key_value_metadata();
    const std::string name = notes != nullptr ? notes->Get("writer.time.zone").ValueOr(zone) : zone;
    if (name != "UTC") zone_ = FindZone(name);
  }

  const Footer& footer() const { return metadata_; }

  arrow::FieldVector fields() const override {
    arrow::FieldVector fields;
    for (const auto& field : file_->manifest().schema_fields) fields.push_back(field.field);
    return fields;
  }

  std::vector<int64_t> parts() const override {
    std::vector<int64_t> rows(metadata_->num_row_groups());
    for (int group = 0; group < metadata_->num_row_groups(); ++group)
      rows[group] = metadata_->RowGroup(group)->num_rows();
    return rows;
  }

  void Start(const std::vector<int>& fields, int64_t first, int64_t end) override {
    leaves_.clear();
    int96_leaves_.clear();
    has_int96_.clear();
    for (const int index : fields) {
      const auto& field = file_->manifest().schema_fields[index];
      const size_t earlier = leaves_.size();
      CollectLeaves(field, leaves_);
      has_int96_.push_back(std::ranges::any_of(leaves_ | std::views::drop(earlier), [&](int leaf) {
        return metadata_->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
      }));
      if (field.is_leaf() && has_int96_.back()) int96_leaves_.push_back(field.column_index);
    }
    batches_.reset();
    group_ = static_cast<int>(first);
    end_ = end;
  }

  std::shared_ptr<arrow::RecordBatch> Next(RowErrors& errors) override {
    return input_->Guard([&] {
      auto rows = batches_ != nullptr ? NextOf(*file_, *batches_) : nullptr;
      for (; rows == nullptr && group_ < end_; rows = NextOf(*file_, *batches_)) OpenGroup(group_++);
      if (rows == nullptr) return rows;
      const auto nanos = int96_leaves_.empty() ? nullptr : NextOf(*nano_file_, *nano_batches_);
      sizer_.Observe(*rows);
      for (int i = 0; nanos != nullptr && i < nanos->num_columns(); ++i) {
        const int column = rows->schema()->GetFieldIndex(nanos->column_name(i));
        CheckNoNanosLost(*rows->column(column), *nanos->column(i), {errors, column});
      }
      return zone_ != nullptr ? InZone(*rows) : rows;
    });
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> OpenFile(arrow::TimeUnit::type int96_unit) const {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(buffer_bytes_);
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_arrow_extensions_enabled(true);
    arrow_properties.set_coerce_int96_timestamp_unit(int96_unit);
    parquet::arrow::FileReaderBuilder builder;
    Check(builder.Open(input_, properties));
    return Unwrap(builder.properties(arrow_properties)->Build());
  }

  /// Only Java's writer moves INT96 values to UTC.
  std::shared_ptr<arrow::RecordBatch> InZone(const arrow::RecordBatch& rows) const {
    const bool is_from_java = metadata_->created_by().starts_with("parquet-mr");
    arrow::ArrayDataVector columns;
    for (int i = 0; i < rows.num_columns(); ++i)
      columns.push_back(ToWallClock(*rows.column_data(i), *zone_, is_from_java && has_int96_[i]));
    return arrow::RecordBatch::Make(rows.schema(), rows.num_rows(), std::move(columns));
  }

  void OpenGroup(int group) {
    sizer_ = BatchSizer(*metadata_->RowGroup(group));
    batches_ = Unwrap(file_->GetRecordBatchReader({group}, leaves_));
    if (int96_leaves_.empty()) return;
    if (nano_file_ == nullptr) nano_file_ = OpenFile(arrow::TimeUnit::NANO);
    nano_batches_ = Unwrap(nano_file_->GetRecordBatchReader({group}, int96_leaves_));
  }

  /// A file's readers look at its batch size anew for each batch.
  std::shared_ptr<arrow::RecordBatch> NextOf(parquet::arrow::FileReader& file,
                                             arrow::RecordBatchReader& batches) const {
    file.set_batch_size(sizer_.rows());
    return Unwrap(batches.Next());
  }

  /// INT96 timestamps have a wider range than nanoseconds and finer steps than microseconds, so they are read as both.
  static void CheckNoNanosLost(const arrow::Array& micros, const arrow::Array& nanos, const ColumnErrors& errors) {
    for (int64_t row = 0; row < micros.length(); ++row) {
      const uint64_t scaled = micros.data()->GetValues<uint64_t>(1)[row] * 1000;  // wraps as the nanoseconds did
      if (micros.IsNull(row) || scaled == nanos.data()->GetValues<uint64_t>(1)[row]) continue;
      errors.Add(row, FormatText(*nanos.Slice(row, 1)).cells[0], "is an INT96 timestamp finer than a microsecond");
    }
  }

  std::shared_ptr<ArrowInput> input_;
  int64_t buffer_bytes_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<parquet::arrow::FileReader> nano_file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<int> leaves_;
  std::vector<int> int96_leaves_;
  std::vector<bool> has_int96_;  ///< By field that is read.
  const std::chrono::time_zone* zone_ = nullptr;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::unique_ptr<arrow::RecordBatchReader> nano_batches_;
  BatchSizer sizer_;
  int group_ = 0;
  int64_t end_ = 0;
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput(const std::string& zone) {
  return MakeTypedInput("Parquet",
                        [zone](const FileInput& input) { return std::make_unique<File>(input.Unpacked(), zone); });
}

std::pair<std::unique_ptr<TypedFile>, Footer> OpenFile(const InputFilePtr& bytes) {
  auto file = std::make_unique<File>(bytes, "");
  Footer footer = file->footer();
  return {std::move(file), std::move(footer)};
}

const std::chrono::time_zone* FindZone(const std::string& name) {
  const size_t sign = name.find_first_of("+-");
  const bool is_offset = sign != std::string::npos && (sign == 0 || name.starts_with("GMT") || name.starts_with("UTC"));
  const auto hours = is_offset ? ToInteger(ReplaceAll(name.substr(sign + 1), ":00", "")) : std::nullopt;
  try {  // the database's own names for offsets have the other sign
    return std::chrono::locate_zone(hours ? Formatted("Etc/GMT{}{}", name[sign] == '+' ? '-' : '+', *hours) : name);
  } catch (const std::runtime_error&) {
    throw Error(Code::kJob, Formatted("'{}' is not a time zone", Excerpt(name)), "write, for example, Asia/Shanghai");
  }
}

}  // namespace culvert::parquet_file
