#pragma once

#include <string_view>
#include <vector>

#include "data/cells.h"

namespace culvert::csv {

/// Cuts CSV text into records and fields. A field that starts with a quote runs to its closing quote, with `""` for
/// a quote; elsewhere a quote is an ordinary character. Records end at LF, CRLF or CR. An empty field is NULL, and
/// an empty quoted one is empty text.
class Tokenizer {
 public:
  /// `text` must be followed in memory by at least 16 line feeds. If `spaced`, a space after a delimiter is part of it.
  Tokenizer(std::string_view text, char delimiter, bool spaced = false)
      : at_(text.begin()), end_(text.end()), delimiter_(delimiter), spaced_(spaced) {}

  bool done() const { return at_ >= end_; }
  const char* position() const { return std::min(at_, end_); }

  /// Reads the next record into `fields`, and adds the lines it takes to `line`. Says what is wrong with it, if
  /// anything; the next record is still found.
  Problem ReadRecord(std::vector<Cell>& fields, int64_t& line);

 private:
  const char* FindSeparator(const char* from) const;
  Problem ReadQuoted(Cell& field, int64_t& line);

  const char* at_;
  const char* end_;
  char delimiter_;
  bool spaced_;
  CellStore store_;
};

/// The length of the whole records at the start of `text`, by the Tokenizer's rules, when more text follows.
size_t WholeRecords(std::string_view text, char delimiter, bool spaced = false);

}  // namespace culvert::csv
