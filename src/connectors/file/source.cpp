#include <arrow/array/util.h>

#include <algorithm>
#include <format>

#include "api/declared_schema.h"
#include "connectors/builtin.h"
#include "connectors/file/file_set.h"
#include "data/cells.h"

namespace culvert::file {
namespace {

constexpr Option kTables{.key = "tables_configs",
                         .type = OptionType::kTree,
                         .help = "A list of these same options, one set for each table."};

void CheckStamp(const FileListing& listing, size_t file) {
  if (StampOf(listing.paths[file]) == listing.stamps[file]) return;
  throw Error(Code::kJob, std::format("source file '{}' has changed since the run began", listing.paths[file]));
}

/// A position in the source: a file of a table, and a piece of it.
struct Place {
  size_t table = 0;
  size_t file = 0;
  std::optional<FilePiece> piece;

  Json ToJson() const { return {{"table", table}, {"file", file}, {"piece", piece ? Json(*piece) : Json()}}; }
  static Place FromJson(const Json& json) {
    if (json.is_null()) return {};
    return {json.at("table"), json.at("file"),
            json.at("piece").is_null() ? std::nullopt : std::optional(json["piece"].get<FilePiece>())};
  }
};

/// Keeps the decoder of the file last asked for.
class OpenFile {
 public:
  OpenFile(RunContext context, const std::vector<FileSet>& sets, const SourceCatalog& catalog)
      : context_(std::move(context)), sets_(sets), catalog_(catalog), listings_(catalog.details) {}

  const std::vector<FileListing>& listings() const { return listings_; }

  FileDecoder& At(const Place& place) {
    if (decoder_ != nullptr && place.table == place_.table && place.file == place_.file) return *decoder_;
    const FileListing& listing = listings_[place.table];
    CheckStamp(listing, place.file);
    decoder_.reset();
    place_ = place;
    content_ = catalog_.tables[place.table];
    std::erase_if(content_.columns,
                  [&](const Column& column) { return std::ranges::contains(listing.partition_columns, column.name); });
    format_ = sets_[place.table].MakeFormat(listing.format);
    decoder_ = format_->Open(context_, listing.paths[place.file], listing.layout, content_);
    return *decoder_;
  }

  /// Appends the open file's partition columns, which are always the table's last.
  void AddPartitionColumns(Batch& batch) const {
    const TableSchema& table = catalog_.tables[place_.table];
    if (table.columns.size() == content_.columns.size()) return;
    const auto partitions = sets_[place_.table].PartitionsOf(batch.file);
    arrow::ArrayVector arrays = batch.rows->columns();
    for (const auto& column : table.columns | std::views::drop(arrays.size())) {
      const auto found =
          std::ranges::find_if(partitions, [&](const auto& partition) { return partition.first == column.name; });
      const bool is_null = found == partitions.end() || found->second == "__HIVE_DEFAULT_PARTITION__";
      RowErrors errors;
      arrays.push_back(
          BuildBytes(arrow::utf8(), std::vector(batch.size(), is_null ? Cell{} : Cell(found->second)), {errors, 0}));
      if (!errors.empty()) throw Error(Code::kFailed, "a folder's name is not UTF-8", "", {batch.file});
    }
    batch.rows = arrow::RecordBatch::Make(table.ToArrow(), batch.size(), std::move(arrays));
  }

 private:
  RunContext context_;
  const std::vector<FileSet>& sets_;
  const SourceCatalog& catalog_;
  std::vector<FileListing> listings_;
  Place place_;
  TableSchema content_;
  std::unique_ptr<InputFormat> format_;
  std::unique_ptr<FileDecoder> decoder_;
};

class FileEnumerator final : public Enumerator {
 public:
  FileEnumerator(OpenFile files, const Json& position) : files_(std::move(files)), place_(Place::FromJson(position)) {}

  std::variant<Split, Idle, End> Next() override {
    while (place_.table < files_.listings().size()) {
      if (place_.file == files_.listings()[place_.table].paths.size()) {
        place_ = {.table = place_.table + 1};
        continue;
      }
      place_.piece = files_.At(place_).PieceAfter(place_.piece);
      if (place_.piece) return Split{place_.table, place_.ToJson(), Split::Kind::kRepeatable};
      ++place_.file;
    }
    return End{};
  }

  std::optional<Json> Snapshot() const override { return place_.ToJson(); }

 private:
  OpenFile files_;
  Place place_;
};

class FileReader final : public Reader {
 public:
  explicit FileReader(OpenFile files) : files_(std::move(files)) {}

  void Open(const Split& split) override {
    place_ = Place::FromJson(split.spec);
    files_.At(place_).Start(split.spec.at("piece"));
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point /*deadline*/) override {
    std::optional<CheckedBatch> rows = files_.At(place_).Next();
    if (!rows) {
      CheckStamp(files_.listings()[place_.table], place_.file);
      return End{};
    }
    files_.AddPartitionColumns(rows->batch);
    return std::move(*rows);
  }

 private:
  OpenFile files_;
  Place place_;
};

class FileSource final : public Source {
 public:
  FileSource(const Options& options, Flavor flavor) {
    options.ExcludeEachOther(kPath, kTables);
    const std::string name = options.String(kOutputNameOption);
    const ConfigNode* tables = options.Node(kTables);
    if (tables == nullptr || tables->children.empty()) {
      sets_.emplace_back(options, flavor, name);
      return;
    }
    for (const auto& block : tables->children)
      sets_.emplace_back(options.Nested(block, FileSet::Table()), flavor, name);
  }

  SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const override {
    SourceCatalog catalog;
    for (const auto& set : sets_) {
      FileListing listing;
      catalog.tables.push_back(set.Discover(context, wishes, listing));
      catalog.estimated_rows += listing.layout.estimated_rows;
      catalog.details.push_back(listing);
    }
    wishes.Exclude(catalog.tables);
    return catalog;
  }

  void CheckUnchanged(const RunContext& /*context*/, const SourceCatalog& catalog) const override {
    for (const auto& listing : catalog.details.get<std::vector<FileListing>>()) {
      for (size_t file = 0; file < listing.paths.size(); ++file) CheckStamp(listing, file);
    }
  }

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& context, const SourceCatalog& catalog,
                                             const Json& position) const override {
    return std::make_unique<FileEnumerator>(OpenFile(context, sets_, catalog), position);
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<FileReader>(OpenFile(context, sets_, catalog));
  }

 private:
  std::vector<FileSet> sets_;
};

}  // namespace
}  // namespace culvert::file

namespace culvert {

void RegisterFileSources(Registry& registry) {
  using file::Flavor;
  const OptionTable options = file::FileSet::Table() + OptionTable{file::kTables};
  registry.sources.push_back(
      {.name = "File",
       .summary = "Local CSV, JSON Lines and Parquet files; types are found from the content.",
       .example = R"(path = "orders/*.csv")",
       .options = options,
       .make = [](const Options& given) { return std::make_unique<file::FileSource>(given, Flavor::kCulvert); }});
  registry.sources.push_back(
      {.name = "LocalFile",
       .summary = "File with SeaTunnel's defaults: CSV has no header, and columns go by position.",
       .example = R"(path = "/data/orders", file_format_type = csv, schema { fields { id = bigint, note = string } })",
       .options = options,
       .make = [](const Options& given) { return std::make_unique<file::FileSource>(given, Flavor::kSeaTunnel); }});
}

}  // namespace culvert
