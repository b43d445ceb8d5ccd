#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "data/arrow_support.h"

namespace culvert {

/// What a column's values stand for, where its Arrow type does not say.
enum class Meaning {
  kPlain,
  kJson,    ///< Text holding a JSON document.
  kUuid,    ///< Text holding a UUID.
  kNumber,  ///< Text holding a decimal number of no fixed scale.
  kFlag,    ///< A small integer that also takes `true` and `false`: MySQL's tinyint(1).
};

/// Types in use: null, boolean, integers, float, double, decimal128 and 256, utf8, binary, date32, time64 and duration
/// in microseconds, timestamps in microseconds or nanoseconds, and lists, maps and structs of those. A timestamp with
/// a zone is an instant; one without is a wall-clock time.
struct Column {
  std::string name;
  TypePtr type;
  bool nullable = true;
  Meaning meaning = Meaning::kPlain;
  int64_t length = 0;                  ///< Most characters of text, or bytes of binary; 0 for no limit.
  std::optional<int> fraction_digits;  ///< Digits kept after the point, if fewer than the Arrow type holds.
  bool auto_increment = false;
  bool generated = false;  ///< Computed by the database; cannot be written.
  std::optional<std::string> default_value;
  std::string comment;
  std::string native_system;  ///< The system that `native_type` is spelled for, such as "postgres".
  std::string native_type;
  std::string native_collation;
};

struct TableId {
  std::string database;
  std::string schema;
  std::string table;

  /// The parts that are present, joined by dots.
  std::string ToString() const;
  bool operator==(const TableId&) const = default;
};

/// An index or constraint other than the primary key.
struct Key {
  std::string name;
  std::string kind = "UNIQUE_KEY";  ///< In SeaTunnel's spelling.
  Strings columns;
  Strings descending;  ///< Those of `columns` sorted downwards.

  bool unique() const { return kind == "UNIQUE_KEY"; }
};

struct TableSchema {
  TableId id;
  std::vector<Column> columns;
  Strings primary_key;
  std::string primary_key_name;
  std::vector<Key> keys;
  std::string comment;
  bool key_enforced = false;  ///< The source never gives two rows with one primary key.
  bool has_changes = false;   ///< Rows may be updates and deletes.

  Strings ColumnNames() const;
  /// The column of that exact name, or else the only one that differs from it in case alone.
  std::optional<size_t> Find(std::string_view name) const;
  /// Like Find, but throws with a suggestion.
  size_t IndexOf(std::string_view name) const;
  std::vector<size_t> IndexesOf(const Strings& names) const;
  /// The columns of the first unique key, if any.
  Strings FirstUniqueKey() const;
  std::shared_ptr<arrow::Schema> ToArrow() const;

  /// Renames columns, all at once, in the keys too.
  void Rename(const std::vector<std::pair<size_t, std::string>>& new_names);
  /// Keeps the columns at `indexes`, in that order, and drops keys that lose a column.
  void Project(const std::vector<size_t>& indexes);
};

TypePtr WallClockType();
TypePtr InstantType();
TypePtr TimeType();
TypePtr DurationType();
/// decimal128 where it is enough, else decimal256.
TypePtr DecimalType(int precision, int scale);
bool IsInstant(const arrow::DataType& type);

/// The column's type as users know it: its native name, or else SeaTunnel's.
std::string TypeName(const Column& column);
std::string TypeName(const arrow::DataType& type);

void to_json(Json& json, const TableId& id);
void from_json(const Json& json, TableId& id);
void to_json(Json& json, const TableSchema& table);
void from_json(const Json& json, TableSchema& table);

}  // namespace culvert
