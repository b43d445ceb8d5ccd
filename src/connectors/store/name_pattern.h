#pragma once

#include <optional>

#include "data/format_column.h"

namespace culvert::store {

/// How rows name something, such as an index, a document or a key.
struct NamePattern {
  struct Part {
    enum class Kind { kText, kColumn, kClock };

    Kind kind = Kind::kText;
    std::string text;  ///< Of the others, a date pattern, if any.
    size_t column = 0;
  };

  std::vector<Part> parts;
  std::string escaped;       ///< In values, a backslash goes before each of these characters.
  std::string null_text;     ///< If empty, a row with a NULL has no name.
  bool keeps_bytes = false;  ///< Binary values stand as they are, and not in hexadecimal.
  bool lowers_values = false;

  /// Fills the placeholders of `table`. `${column}` and `{{column}}` are a row's value, `{{column:yyyy.MM}}` its date,
  /// `{{yyyy.MM}}` the present date, and `${now}` that in `now_pattern`.
  static NamePattern Parse(std::string_view text, const TableSchema& table, const std::string& now_pattern = {});
  /// The values joined so that different ones never give one name.
  static NamePattern OfKey(const std::string& prefix, const std::vector<size_t>& columns, const std::string& delimiter);
  /// Whether `text` refers to more than its table.
  static bool Varies(std::string_view text);

  bool Has(Part::Kind kind) const;
  bool is_fixed() const { return !Has(Part::Kind::kColumn) && !Has(Part::Kind::kClock); }
  std::vector<size_t> Columns() const;
  /// The name, with `*` for what varies, and a backslash before each of the characters `special`.
  std::string Glob(std::string_view special = {}) const;

  /// Puts the present date in the place of the clock.
  void StopClock();

  /// A row that has no name gets a NULL.
  TextColumn Format(const arrow::RecordBatch& rows) const;
};

/// `text` with a backslash before each of the characters `special`.
void AppendEscaped(std::string_view text, std::string_view special, std::string& out);

NLOHMANN_JSON_SERIALIZE_ENUM(NamePattern::Part::Kind, {{NamePattern::Part::Kind::kText, "text"},
                                                       {NamePattern::Part::Kind::kColumn, "column"},
                                                       {NamePattern::Part::Kind::kClock, "clock"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamePattern::Part, kind, text, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamePattern, parts, escaped, null_text, keeps_bytes, lowers_values)

}  // namespace culvert::store
