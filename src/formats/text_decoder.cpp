#include "formats/text_decoder.h"

#include <fcntl.h>

#include <algorithm>
#include <format>

#include "base/threads.h"

namespace culvert {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kBlockBytes = 256 << 10;  // with its cells, a block stays in the processor's cache
constexpr int64_t kMaxRecordBytes = 256 << 20;

/// The length of the byte order mark, after refusing what is not UTF-8 text.
int64_t CheckSignature(std::string_view start, const std::string& file) {
  const auto refuse = [&](std::string_view what, const char* hint) {
    return Error(Code::kJob, std::format("this file is {}, not UTF-8 text", what), hint, {file});
  };
  for (const auto signature : {"\x1F\x8B"sv, "\x28\xB5\x2F\xFD"sv, "PK\x03\x04"sv, "\xFD\x37zXZ"sv}) {
    if (start.starts_with(signature)) throw refuse("compressed", "unpack it first");
  }
  if (start.starts_with("PAR1\x15")) throw refuse("Parquet", "name its format: --from-option format=parquet");
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") || start.substr(0, 2).contains('\0')) {
    throw refuse("UTF-16", "convert it first: iconv -f UTF-16 -t UTF-8");
  }
  return start.starts_with("\xEF\xBB\xBF") ? 3 : 0;
}

int64_t CountByte(std::string_view text, char wanted) {
  int64_t count = 0;
  for (size_t at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted, at + 1)) ++count;
  return count;
}

}  // namespace

size_t ColumnGuesses::IndexOf(std::string_view name) {
  if (const auto found = indexes_.find(name); found != indexes_.end()) return found->second;
  indexes_.emplace(names_.emplace_back(name), guesses_.size());
  guesses_.emplace_back();
  return guesses_.size() - 1;
}

void ColumnGuesses::Merge(const ColumnGuesses& other) {
  for (size_t i = 0; i < other.names_.size(); ++i) {
    const size_t index = IndexOf(other.names_[i]);
    guesses_[index].Merge(other.guesses_[i]);
  }
}

TextDecoder::TextDecoder(const RunContext& context, const Path& path)
    : file_(path, O_RDONLY), name_(path), size_(file_.Size()), piece_bytes_(context.PieceBytes() / 2) {
  std::string start(std::min<int64_t>(size_, 8), '\0');
  file_.ReadAt(0, std::ssize(start), start.data());
  top_.end = CheckSignature(start, name_);
}

void TextDecoder::SkipHeader(int64_t bytes, int64_t lines) {
  top_.end += bytes;
  top_.end_line += lines;
}

void TextDecoder::Start(const FilePiece& piece) {
  position_ = piece.begin;
  end_ = piece.end;
  line_ = piece.first_line;
}

std::string_view TextDecoder::NextBlock() {
  for (int64_t wanted = std::min(kBlockBytes, piece_bytes_);; wanted = std::min(wanted * 4, kMaxRecordBytes)) {
    const int64_t size = std::min(wanted, end_ - position_);
    if (buffer_.size() < size + kPadding) buffer_.resize(size + kPadding);
    file_.ReadAt(position_, size, buffer_.data());
    const size_t whole = position_ + size == end_ ? size : WholeRecords({buffer_.data(), static_cast<size_t>(size)});
    if (whole > 0 || size == 0) {
      position_ += static_cast<int64_t>(whole);
      std::fill_n(buffer_.data() + whole, kPadding, '\n');
      return {buffer_.data(), whole};
    }
    if (wanted == kMaxRecordBytes) {
      throw Error(Code::kFailed, "this record is longer than 256 MB", "look for a quote that is never closed",
                  {name_, line_});
    }
  }
}

std::optional<FilePiece> TextDecoder::PieceAfter(const std::optional<FilePiece>& previous) {
  const FilePiece before = previous.value_or(top_);
  if (before.end >= size_) return std::nullopt;
  FilePiece piece{.begin = before.end, .end = size_, .first_line = before.end_line};
  Start(piece);
  while (position_ < size_ && position_ - piece.begin < piece_bytes_) {
    const std::string_view block = NextBlock();
    line_ += CountByte(block, block.contains('\n') ? '\n' : '\r');
  }
  piece.end = position_;
  piece.end_line = line_;
  return piece;
}

FileLayout GuessLayout(const RunContext& context, const std::vector<Path>& files, const LayoutRequest& request,
                       ColumnGuesses guesses, bool needs_scan,
                       const std::function<std::unique_ptr<TextDecoder>(const Path&)>& open) {
  needs_scan = !request.declared && (needs_scan || !std::ranges::all_of(guesses.names(), [&](const auto& name) {
                                       return request.wanted(name).has_value();
                                     }));
  std::vector<std::pair<Path, FilePiece>> pieces;
  const auto has_enough = [&] { return !pieces.empty() && (request.may_sample || !needs_scan); };
  int64_t total_bytes = 0;
  for (const auto& file : files) {
    total_bytes += static_cast<int64_t>(std::filesystem::file_size(file));
    if (has_enough()) continue;
    const auto decoder = open(file);
    for (auto piece = decoder->PieceAfter({}); piece && !has_enough(); piece = decoder->PieceAfter(piece)) {
      pieces.emplace_back(file, *piece);
    }
  }
  std::vector<ColumnGuesses> by_piece(needs_scan ? pieces.size() : 0);
  ParallelFor(by_piece.size(), context.parallelism, [&](size_t /*worker*/, size_t item) {
    if (context.cancel.stop_requested()) throw Error(Code::kFailed, "stopped while looking for column types");
    const auto decoder = open(pieces[item].first);
    decoder->Start(pieces[item].second);
    decoder->Observe(by_piece[item]);
  });
  for (const auto& seen : by_piece) guesses.Merge(seen);

  FileLayout layout{.table = request.declared.value_or(TableSchema{}),
                    .is_sampled = needs_scan && request.may_sample,
                    .is_declared = request.declared.has_value()};
  if (!pieces.empty()) {
    const FilePiece& first = pieces[0].second;
    layout.estimated_rows = static_cast<int64_t>(Int128{total_bytes} * (first.end_line - first.first_line) / first.end);
  }
  for (size_t i = 0; !request.declared && i < guesses.names().size(); ++i) {
    const std::string& name = guesses.names()[i];
    const std::optional<Column> wanted = request.wanted(name);
    layout.table.columns.push_back(wanted ? *wanted : guesses[i].ToColumn(name));
    if (!wanted && layout.is_sampled) layout.guessed.push_back(name);
  }
  return layout;
}

Error Outgrown(const Location& where, std::string_view column) {
  return {Code::kOutgrown, std::format("column '{}' is unlike what the first rows suggested", column), "", where};
}

}  // namespace culvert
