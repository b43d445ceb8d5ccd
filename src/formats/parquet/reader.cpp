#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <format>

#include "data/cast.h"
#include "data/format_column.h"
#include "formats/parquet/parquet.h"

namespace culvert::parquet_file {
namespace {

using arrow::Type;

constexpr int64_t kBatchBytes = 512 << 10;

/// The one of culvert's types that holds all values of `type`.
TypePtr Normalize(const TypePtr& type) {
  switch (type->id()) {
    case Type::EXTENSION:
      return Normalize(As<arrow::ExtensionType>(*type).storage_type());
    case Type::DICTIONARY:
      return Normalize(As<arrow::DictionaryType>(*type).value_type());
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::DECIMAL32:
    case Type::DECIMAL64:
      return DecimalType(As<arrow::DecimalType>(*type).precision(), As<arrow::DecimalType>(*type).scale());
    case Type::DATE64:
      return arrow::date32();
    case Type::TIME32:
    case Type::TIME64:
      return TimeType();
    case Type::DURATION:
      return DurationType();
    case Type::TIMESTAMP:
      return arrow::timestamp(std::max(As<arrow::TimestampType>(*type).unit(), arrow::TimeUnit::MICRO),
                              IsInstant(*type) ? "UTC" : "");
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
    case Type::FIXED_SIZE_LIST:
      return arrow::list(Normalize(type->field(0)->type()));
    case Type::MAP:
      return arrow::map(Normalize(As<arrow::MapType>(*type).key_type()),
                        Normalize(As<arrow::MapType>(*type).item_type()));
    case Type::STRUCT: {
      arrow::FieldVector fields;
      for (const auto& field : type->fields()) fields.push_back(arrow::field(field->name(), Normalize(field->type())));
      return arrow::struct_(fields);
    }
    default:
      return type;
  }
}

bool IsExtension(const arrow::DataType& type, std::string_view name) {
  return type.id() == Type::EXTENSION && As<arrow::ExtensionType>(type).extension_name() == name;
}

Column ToColumn(const arrow::Field& field) {
  Column column{.name = field.name(), .type = Normalize(field.type()), .nullable = field.nullable()};
  if (IsExtension(*field.type(), "arrow.json")) column.meaning = Meaning::kJson;
  if (IsExtension(*field.type(), "arrow.uuid")) {
    column.type = arrow::utf8();
    column.meaning = Meaning::kUuid;
  }
  return column;
}

ArrayPtr NormalizeValues(const ArrayPtr& array, const ColumnErrors& errors) {
  const TypePtr type = Normalize(array->type());
  ArrayPtr normal = array->type()->Equals(*type) ? array : Unwrap(arrow::compute::Cast(*array, type));
  if (type->id() == Type::STRING && !normal->ValidateFull().ok()) return BuildBytes(type, CellsOf(*normal), errors);
  if (!IsExtension(*array->type(), "arrow.uuid")) return normal;
  TextColumnBuilder builder;
  for (const Cell bytes : CellsOf(*normal)) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (i == 4 || i == 6 || i == 8 || i == 10) builder.text() += '-';
      AppendHex(bytes.substr(i, 1), builder.text());
    }
    builder.EndValue();
  }
  return BuildBytes(arrow::utf8(), builder.Finish(normal.get()).cells, errors);
}

/// Runs `step`, and makes any failure name the file.
template <typename Step>
auto InFile(const Path& file, const Step& step) {
  try {
    return step();
  } catch (const std::exception& error) {
    throw Error(Code::kFailed, std::format("cannot read this as Parquet: {}", error.what()),
                "the file may be cut off, damaged or in another format", {file});
  }
}

std::unique_ptr<parquet::arrow::FileReader> OpenFile(const Path& file, arrow::TimeUnit::type int96_unit) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(64 << 10);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_arrow_extensions_enabled(true);
  arrow_properties.set_coerce_int96_timestamp_unit(int96_unit);
  parquet::arrow::FileReaderBuilder builder;
  Check(builder.OpenFile(file, /*memory_map=*/false, properties));
  return Unwrap(builder.properties(arrow_properties)->Build());
}

void CollectLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) CollectLeaves(child, leaves);
}

class Decoder final : public FileDecoder {
 public:
  Decoder(const Path& path, const TableSchema& wanted)
      : path_(path),
        wanted_(wanted),
        schema_(wanted.ToArrow()),
        file_(OpenFile(path, arrow::TimeUnit::MICRO)),
        metadata_(file_->parquet_reader()->metadata()) {
    const TableSchema present = PresentColumns();
    for (const auto& column : wanted.columns) {
      const auto index = present.Find(column.name);
      names_in_file_.push_back(index ? std::optional(present.columns[*index].name) : std::nullopt);
      if (!index) continue;
      const auto& field = file_->manifest().schema_fields[*index];
      CollectLeaves(field, leaves_);
      if (field.is_leaf() && metadata_->schema()->Column(field.column_index)->physical_type() == parquet::Type::INT96) {
        int96_leaves_.push_back(field.column_index);
      }
    }
    if (!int96_leaves_.empty()) nano_file_ = OpenFile(path, arrow::TimeUnit::NANO);
  }

  TableSchema PresentColumns() const {
    TableSchema table;
    for (const auto& field : file_->manifest().schema_fields) table.columns.push_back(ToColumn(*field.field));
    return table;
  }

  int64_t num_rows() const { return metadata_->num_rows(); }

  std::optional<FilePiece> PieceAfter(const std::optional<FilePiece>& previous) override {
    const FilePiece before = previous.value_or(FilePiece{});
    if (before.end >= metadata_->num_row_groups()) return std::nullopt;
    return FilePiece{before.end, before.end + 1, before.end_line,
                     before.end_line + metadata_->RowGroup(static_cast<int>(before.end))->num_rows()};
  }

  void Start(const FilePiece& piece) override {
    InFile(path_, [&] {
      const int group = static_cast<int>(piece.begin);
      const auto metadata = metadata_->RowGroup(group);
      const int64_t row_bytes = metadata->total_byte_size() / std::max<int64_t>(metadata->num_rows(), 1);
      const int64_t batch_rows = std::clamp<int64_t>(kBatchBytes / (row_bytes + 1), 1, 4096);
      const auto open = [&](parquet::arrow::FileReader& file, const std::vector<int>& leaves) {
        file.set_batch_size(batch_rows);
        return Unwrap(file.GetRecordBatchReader({group}, leaves));
      };
      batches_ = open(*file_, leaves_);
      if (nano_file_ != nullptr) nano_batches_ = open(*nano_file_, int96_leaves_);
      next_row_ = piece.first_line;
    });
  }

  std::optional<CheckedBatch> Next() override {
    return InFile(path_, [&]() -> std::optional<CheckedBatch> {
      const auto rows = Unwrap(batches_->Next());
      if (rows == nullptr) return std::nullopt;
      const auto nanos = nano_batches_ != nullptr ? Unwrap(nano_batches_->Next()) : nullptr;
      CheckedBatch result{.batch = {.file = path_}};
      arrow::ArrayVector arrays;
      for (size_t i = 0; i < wanted_.columns.size(); ++i) {
        const Column& column = wanted_.columns[i];
        const ColumnErrors errors{result.errors, static_cast<int>(i)};
        const auto& name = names_in_file_[i];
        if (!name) {
          arrays.push_back(Unwrap(arrow::MakeArrayOfNull(column.type, rows->num_rows())));
          continue;
        }
        const ArrayPtr array = rows->GetColumnByName(*name);
        if (nanos != nullptr) CheckNoNanosLost(*array, nanos->GetColumnByName(*name), errors);
        arrays.push_back(CastColumn(NormalizeValues(array, errors), column, errors));
      }
      result.batch.rows = arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(arrays));
      for (int64_t row = 0; row < rows->num_rows(); ++row) result.batch.lines.push_back(next_row_++);
      return result;
    });
  }

 private:
  /// INT96 timestamps have a wider range than nanoseconds and finer steps than microseconds, so they are read as both.
  static void CheckNoNanosLost(const arrow::Array& micros, const ArrayPtr& nanos, const ColumnErrors& errors) {
    for (int64_t row = 0; nanos != nullptr && row < micros.length(); ++row) {
      const uint64_t scaled = micros.data()->GetValues<uint64_t>(1)[row] * 1000;  // wraps as the nanoseconds did
      if (micros.IsNull(row) || scaled == nanos->data()->GetValues<uint64_t>(1)[row]) continue;
      errors.Add(row, FormatText(*nanos->Slice(row, 1)).cells[0], "is an INT96 timestamp finer than a microsecond");
    }
  }

  Path path_;
  const TableSchema& wanted_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<parquet::arrow::FileReader> nano_file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<std::optional<std::string>> names_in_file_;
  std::vector<int> leaves_;
  std::vector<int> int96_leaves_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::unique_ptr<arrow::RecordBatchReader> nano_batches_;
  int64_t next_row_ = 1;
};

class Input final : public InputFormat {
 public:
  FileLayout Describe(const RunContext& /*context*/, const std::vector<Path>& files,
                      const LayoutRequest& request) const override {
    FileLayout layout;
    const TableSchema nothing;
    for (const auto& file : files) {
      const auto decoder = InFile(file, [&] { return std::make_unique<Decoder>(file, nothing); });
      const TableSchema present = decoder->PresentColumns();
      layout.estimated_rows += decoder->num_rows();
      for (auto& column : layout.table.columns) {
        const auto index = present.Find(column.name);
        column.nullable |= !index || present.columns[*index].nullable;
      }
      const Strings names = present.ColumnNames();
      for (const auto& column : present.columns) {
        if (std::ranges::count(names, column.name) > 1) {
          throw Error(Code::kJob, std::format("this file has two columns called '{}'", column.name), "", {file});
        }
        const bool is_first = file == files.front();
        if (is_first || !layout.table.Find(column.name))
          layout.table.columns.emplace_back(column).nullable |= !is_first;
      }
    }
    if (request.declared) {
      if (!files.empty()) layout.table.IndexesOf(request.declared->ColumnNames());  // throws for one that is missing
      layout.table = *request.declared;
    }
    return layout;
  }

  std::unique_ptr<FileDecoder> Open(const RunContext& /*context*/, const Path& file, const FileLayout& /*layout*/,
                                    const TableSchema& wanted) const override {
    return InFile(file, [&] { return std::make_unique<Decoder>(file, wanted); });
  }
};

}  // namespace

std::unique_ptr<InputFormat> MakeInput() { return std::make_unique<Input>(); }

}  // namespace culvert::parquet_file
