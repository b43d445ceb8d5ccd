#include "connectors/file/table_reader.h"

#include <algorithm>

#include "base/formatted.h"
#include "connectors/file/constant_columns.h"

namespace culvert::file {

void ThrowChanged(const std::string& name) {
  throw Error(Code::kJob, Formatted("source file '{}' has changed since the run began", name));
}

TableReader::TableReader(RunContext context, const FileSet& set, FileListing listing, const TableSchema& table)
    : context_(std::move(context)),
      set_(set),
      listing_(std::move(listing)),
      table_(table),
      content_(table),
      files_(set.Connect(context_.cancel)),
      root_(set.Root(*files_)),
      format_(set.MakeFormat(*files_, listing_.format)) {
  std::erase_if(content_.columns,
                [&](const Column& column) { return std::ranges::contains(listing_.partition_columns, column.name); });
}

std::unique_ptr<FileDecoder> TableReader::Decode(const FileInput& input) const {
  return InFile(input.name, [&] { return format_->Open(context_, input, listing_.layout, content_); });
}

void TableReader::Open(const FileEntry& entry) {
  decoder_.reset();
  path_ = entry.path;
  FileInput whole = set_.Open(*files_, entry, listing_.format);
  if (whole.file->HasChanged()) ThrowChanged(whole.name);
  contents_ = std::make_unique<FileContents>(set_.ContentsOf(std::move(whole), listing_));
}

bool TableReader::OpenNextInput() {
  decoder_.reset();
  const auto input = contents_->Next();
  if (!input) return false;
  name_ = input->name;
  decoder_ = Decode(*input);
  return true;
}

std::optional<FilePiece> TableReader::PieceAfter(const FileEntry& entry, const std::optional<FilePiece>& previous) {
  const Format format = listing_.format;
  const bool may_be_cut =
      HasLines(format) || format == Format::kJsonArray || format == Format::kParquet || format == Format::kOrc;
  if (!may_be_cut || set_.IsArchive(entry.path, format)) return std::nullopt;
  if (path_ != entry.path) {
    Open(entry);
    if (contents_->whole().codec == Codec::kNone) OpenNextInput();
  }
  if (decoder_ == nullptr || !decoder_->has_pieces()) return std::nullopt;
  return InFile(name_, [&] { return decoder_->PieceAfter(previous); });
}

void TableReader::Start(const FileEntry& entry, const std::optional<FilePiece>& piece) {
  if (!piece || decoder_ == nullptr || path_ != entry.path) {
    Open(entry);
    OpenNextInput();
  }
  is_started_ = true;
  is_in_piece_ = piece.has_value();
  if (piece) InFile(name_, [&] { decoder_->Start(*piece); });
}

void TableReader::Start(const std::string& path, FileInput input, const FilePiece& piece) {
  path_ = path;
  contents_ = std::make_unique<FileContents>(std::move(input), /*is_archive=*/false, nullptr);
  OpenNextInput();
  is_started_ = is_in_piece_ = true;
  decoder_->Start(piece);
}

std::optional<CheckedBatch> TableReader::Next() {
  if (!is_started_) return std::nullopt;
  while (decoder_ != nullptr) {
    if (auto rows = InFile(name_, [&] { return decoder_->Next(); })) {
      if (table_.columns.size() > content_.columns.size()) AddPartitionColumns(*rows);
      return rows;
    }
    if (is_in_piece_) break;
    OpenNextInput();
  }
  is_started_ = false;
  if (contents_->whole().file->HasChanged()) ThrowChanged(contents_->whole().name);
  return std::nullopt;
}

void TableReader::AddPartitionColumns(CheckedBatch& rows) const {
  const FileSet::Partitions partitions = set_.PartitionsOf(path_, root_);
  arrow::ArrayVector arrays;
  for (const auto& column : table_.columns) {
    if (!std::ranges::contains(listing_.partition_columns, column.name)) {
      arrays.emplace_back();
      continue;
    }
    Cell value;
    for (const auto& [name, text] : std::views::reverse(partitions)) {
      if (EqualsIgnoreCase(name, column.name) && text) value = *text;
    }
    RowErrors none;
    arrays.push_back(BuildBytes(arrow::utf8(), std::vector(rows.batch.size(), value), {none, 0}));
  }
  InsertColumns(table_.ToArrow(), std::move(arrays), rows);
}

TableReader& TableReaders::At(size_t table) {
  if (reader_ == nullptr || table != table_)
    reader_ = std::make_unique<TableReader>(context_, sets_[table], catalog_.details[table], catalog_.tables[table]);
  table_ = table;
  return *reader_;
}

}  // namespace culvert::file
