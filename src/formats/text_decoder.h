// What formats with one record after another in UTF-8 text share: cutting files into pieces, reading a piece block
// by block, and guessing types.
#pragma once

#include <string>
#include <string_view>

#include "data/type_guess.h"
#include "formats/format.h"

namespace culvert {

/// Type guesses by column, in order of first appearance.
class ColumnGuesses {
 public:
  /// The column's place, after adding it if it is new.
  size_t IndexOf(std::string_view name);
  TypeGuess& operator[](size_t index) { return guesses_[index]; }
  void Merge(const ColumnGuesses& other);
  const Strings& names() const { return names_; }

 private:
  Strings names_;
  std::vector<TypeGuess> guesses_;
  std::map<std::string, size_t, std::less<>> indexes_;
};

class TextDecoder : public FileDecoder {
 public:
  /// Refuses files that are compressed or in UTF-16, and skips a byte order mark.
  TextDecoder(const RunContext& context, const Path& path);

  std::optional<FilePiece> PieceAfter(const std::optional<FilePiece>& previous) final;
  void Start(const FilePiece& piece) final;

  /// Adds the started piece's values to `guesses`.
  virtual void Observe(ColumnGuesses& guesses) = 0;

 protected:
  /// A block is followed in memory by this many line feeds, so that scanners need no check for the end.
  static constexpr size_t kPadding = 64;

  /// The length of the whole records at the start of `text`, which more text follows; 0 if none is whole.
  virtual size_t WholeRecords(std::string_view text) const = 0;

  /// The next whole records of the piece, valid until the next call; empty at its end.
  std::string_view NextBlock();

  /// Makes the first piece begin `bytes` and `lines` later. For a constructor that has read a header.
  void SkipHeader(int64_t bytes, int64_t lines);
  void StartAtTop() { Start({.begin = top_.end, .end = size_, .first_line = top_.end_line}); }

  const std::string& name() const { return name_; }
  /// The line that the next record starts on; subclasses advance it.
  int64_t& line() { return line_; }

 private:
  FileHandle file_;
  std::string name_;
  int64_t size_;
  int64_t piece_bytes_;
  FilePiece top_;  ///< An empty piece that ends where the records begin.
  std::string buffer_;
  int64_t position_ = 0;
  int64_t end_ = 0;
  int64_t line_ = 1;
};

/// Finds the columns and types of text files, from the first piece if the request allows and else from all of them.
/// `guesses` holds the columns known from headers; `needs_scan` says that only the rows can name the others.
FileLayout GuessLayout(const RunContext& context, const std::vector<Path>& files, const LayoutRequest& request,
                       ColumnGuesses guesses, bool needs_scan,
                       const std::function<std::unique_ptr<TextDecoder>(const Path&)>& open);

/// The error by which a decoder asks for types to be guessed again, from all rows.
Error Outgrown(const Location& where, std::string_view column);

}  // namespace culvert
