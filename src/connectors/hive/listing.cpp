#include "connectors/hive/listing.h"

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "base/formatted.h"
#include "base/threads.h"
#include "connectors/file/constant_columns.h"
#include "connectors/file/table_reader.h"
#include "data/parse_column.h"

namespace culvert::hive {
namespace {

constexpr size_t kListingsAtOnce = 8;

std::vector<std::vector<FileEntry>> FilesOf(const std::vector<Place>& places) {
  std::vector<std::vector<FileEntry>> files(places.size());
  ParallelFor(places.size(), kListingsAtOnce, [&](size_t /*worker*/, size_t i) { files[i] = places[i].DataFiles(); });
  return files;
}

std::vector<Place> PlacesOf(Session& session, const std::vector<Listing::Folder>& folders) {
  return {std::from_range,
          folders | std::views::transform([&](const auto& folder) { return session.Locate(folder.location); })};
}

bool IsInTransactionFolder(std::string_view name) {
  return name.contains('/') &&
         std::ranges::any_of(std::array<std::string_view, 3>{"base_", "delta_", "delete_delta_"},
                             [&](auto start) { return name.starts_with(start) && IsDigit(name[start.size()]); });
}

class ListingReader final : public file::ListedFiles {
 public:
  ListingReader(RunContext context, Session& session, Listing listing, TableSchema wanted, std::string zone)
      : context_(std::move(context)),
        session_(session),
        listing_(std::move(listing)),
        layout_{.table = listing_.content, .is_declared = true},
        wanted_(std::move(wanted)),
        schema_(wanted_.ToArrow()),
        zone_(std::move(zone)) {
    for (const Column& column : wanted_.columns) {
      if (!std::ranges::contains(listing_.partition_columns, column.name)) content_.columns.push_back(column);
    }
  }

  size_t file_count() const override { return listing_.files.size(); }
  int64_t BytesOf(size_t file) const override { return FileEntry::FromStamp("", listing_.files[file].stamp).size; }
  bool is_remote() const override { return !listing_.folders.at(0).location.starts_with("file:"); }

  std::optional<FilePiece> Cut(size_t file, const std::optional<FilePiece>& previous) override {
    if (file != file_) Open(file);
    if (!decoder_->has_pieces()) return std::nullopt;
    return InFile(input_.name, [&] { return decoder_->PieceAfter(previous); });
  }

  void Begin(size_t file, const std::optional<FilePiece>& piece) override {
    if (file != file_ || !piece) Open(file);
    if (piece) InFile(input_.name, [&] { decoder_->Start(*piece); });
    is_begun_ = true;
  }

  std::optional<CheckedBatch> Next() override {
    if (!is_begun_) return std::nullopt;
    std::optional<CheckedBatch> rows = InFile(input_.name, [&] { return decoder_->Next(); });
    is_begun_ = rows.has_value();
    if (rows) AddPartitionColumns(*rows);
    if (!rows && input_.file->HasChanged()) file::ThrowChanged(input_.name);
    return rows;
  }

 private:
  void Open(size_t file) {
    const Listing::File& listed = listing_.files[file];
    const Listing::Folder& folder = listing_.folders[listed.folder];
    const Place place = session_.Locate(folder.location);
    const std::string path = JoinPath(place.path, listed.name);
    decoder_.reset();
    file_ = file;
    input_ = {.name = place.files->prefix() + path,
              .file = place.files->Open(FileEntry::FromStamp(path, listed.stamp)),
              .findings = findings_};
    if (input_.file->HasChanged()) file::ThrowChanged(input_.name);
    InFile(input_.name, [&] {
      input_.codec = folder.storage.CodecOf(input_);
      format_ = folder.storage.MakeInput(zone_);
      decoder_ = format_->Open(context_, input_, layout_, content_);
      const PartitionValues values = ValuesOf(folder.partition);
      constants_.clear();
      for (const Column& column : wanted_.columns) {
        const size_t index =
            std::ranges::find(listing_.partition_columns, column.name) - listing_.partition_columns.begin();
        constants_.push_back(index < values.size() ? ParsePartitionValue(column, values[index]) : nullptr);
      }
    });
  }

  void AddPartitionColumns(CheckedBatch& rows) const {
    arrow::ArrayVector arrays;
    for (const auto& constant : constants_)
      arrays.push_back(constant != nullptr ? Unwrap(arrow::MakeArrayFromScalar(*constant, rows.batch.size()))
                                           : nullptr);
    file::InsertColumns(schema_, std::move(arrays), rows);
  }

  RunContext context_;
  Session& session_;
  Listing listing_;
  FileLayout layout_;
  TableSchema wanted_;
  TableSchema content_;  ///< Those of `wanted_` that the files have.
  std::shared_ptr<arrow::Schema> schema_;
  std::string zone_;
  std::shared_ptr<Findings> findings_ = std::make_shared<Findings>();

  // Of the open file.
  std::optional<size_t> file_;
  FileInput input_;
  std::unique_ptr<InputFormat> format_;
  std::unique_ptr<FileDecoder> decoder_;
  arrow::ScalarVector constants_;  ///< By wanted column; null for those of the file.
  bool is_begun_ = false;
};

}  // namespace

Listing Listing::Of(Session& session, const Table& table, std::span<const Part> parts) {
  Listing listing{.content = table.schema()};
  listing.content.columns.resize(table.file_columns());
  for (const Column& column : table.partition_columns()) listing.partition_columns.push_back(column.name);
  for (const Part& part : parts) listing.folders.push_back({part.name(), part.location(), table.StorageOf(part)});
  const std::vector<Place> places = PlacesOf(session, listing.folders);
  const std::vector<std::vector<FileEntry>> files = FilesOf(places);
  for (size_t folder = 0; folder < places.size(); ++folder) {
    const Place& place = places[folder];
    // Object stores have no empty folders. Elsewhere, the table's files may well be on another machine.
    if (files[folder].empty() && place.files->files_grow() && !place.files->Stat(place.path))
      LogWarning("the folder '{}' of table '{}' does not exist", parts[folder].location(),
                 table.schema().id.ToString());
    for (const FileEntry& entry : files[folder]) {
      const std::string name = entry.path.substr(JoinPath(place.path, "x").size() - 1);
      if (!IsUtf8(name) || IsInTransactionFolder(name)) {
        throw Error(Code::kJob,
                    Formatted("the file '{}' {}", Excerpt(entry.path, 300),
                              IsUtf8(name) ? "is of a transactional table" : "has a name that is not UTF-8"));
      }
      listing.files.push_back({folder, name, entry.Stamp()});
    }
  }
  return listing;
}

void Listing::CheckUnchanged(Session& session) const {
  const std::vector<Place> places = PlacesOf(session, folders);
  std::map<std::string, std::string> stamps;
  for (const auto& [place, entries] : std::views::zip(places, FilesOf(places))) {
    for (const FileEntry& entry : entries) stamps[place.files->prefix() + entry.path] = entry.Stamp();
  }
  for (const File& listed : files) {
    const Place& place = places[listed.folder];
    const std::string name = place.files->prefix() + JoinPath(place.path, listed.name);
    if (stamps[name] != listed.stamp) file::ThrowChanged(name);
  }
}

std::unique_ptr<file::ListedFiles> ReadListed(const RunContext& context, Session& session, Listing listing,
                                              TableSchema wanted, std::string zone) {
  return std::make_unique<ListingReader>(context, session, std::move(listing), std::move(wanted), std::move(zone));
}

std::shared_ptr<arrow::Scalar> ParsePartitionValue(const Column& column, const std::optional<std::string>& text) {
  RowErrors errors;
  const ArrayPtr value = ParseColumn(column, std::array{text ? Cell(*text) : Cell()}, {}, {errors, 0});
  if (errors.empty()) return Unwrap(value->GetScalar(0));
  throw Error(Code::kJob,
              Formatted("for partition column '{}', '{}' {}", column.name, Excerpt(errors[0].value), errors[0].reason));
}

}  // namespace culvert::hive
