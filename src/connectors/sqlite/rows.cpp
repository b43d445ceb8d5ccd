#include "connectors/sqlite/rows.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/formatted.h"
#include "connectors/sqlite/catalog.h"
#include "data/format_bytes.h"
#include "data/parse_column.h"

namespace culvert::sqlite {
namespace {

using arrow::Type;

constexpr int64_t kBatchRows = 8192;
constexpr size_t kBatchBytes = 2 << 20;
constexpr size_t kRealDigits = 15;

/// Any value may be of any kind, so all go through their exact text.
class Rows final : public sql::RowStream {
 public:
  Rows(Database& database, TableSchema table, const std::string& query)
      : database_(database), table_(std::move(table)), statement_(database.Prepare(query)) {}

  std::optional<CheckedBatch> Next() override {
    const size_t width = table_.columns.size();
    std::vector<TextColumnBuilder> texts(width);
    std::vector<std::vector<int64_t>> nulls(width);
    int64_t rows = 0;
    for (size_t bytes = 0; statement_ != nullptr && rows < kBatchRows && bytes < kBatchBytes; ++rows) {
      if (!database_.Step(statement_)) {
        statement_.reset();
        break;
      }
      bytes = 0;
      for (size_t column = 0; column < width; ++column) {
        if (!Append(static_cast<int>(column), texts[column].text())) nulls[column].push_back(rows);
        texts[column].EndValue();
        bytes += texts[column].text().size();
      }
    }
    if (rows == 0) return std::nullopt;
    RowErrors errors;
    arrow::ArrayVector arrays;
    for (size_t column = 0; column < width; ++column) {
      TextColumn text = texts[column].Finish(nullptr);
      for (const int64_t row : nulls[column]) text.cells[row] = {};
      arrays.push_back(
          ParseColumn(table_.columns[column], text.cells, {},
                      {errors, static_cast<int>(column), "read the column as text with the option text_columns"}));
    }
    return CheckedBatch{{.rows = arrow::RecordBatch::Make(table_.ToArrow(), rows, std::move(arrays))},
                        std::move(errors)};
  }

 private:
  /// Returns false for NULL.
  bool Append(int column, std::string& out) const {
    sqlite3_value* value = sqlite3_column_value(statement_.get(), column);
    const int kind = sqlite3_value_type(value);
    std::array<char, 32> digits;
    if (kind == SQLITE_INTEGER) {
      out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), sqlite3_value_int64(value)).ptr);
    } else if (kind == SQLITE_FLOAT) {
      const double number = sqlite3_value_double(value);
      if (std::isinf(number)) out += number > 0 ? "Infinity" : "-Infinity";
      if (!std::isinf(number)) out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    } else if (kind != SQLITE_NULL) {
      const void* bytes = kind == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
      out.append(static_cast<const char*>(bytes), sqlite3_value_bytes(value));
    }
    return kind != SQLITE_NULL;
  }

  Database& database_;
  TableSchema table_;
  Statement statement_;
};

/// SQLite's date functions need the minutes of an offset.
TextColumn FormatForStoring(const arrow::Array& array) {
  TextColumn text = FormatBytes(array);
  if (!IsInstant(*array.type())) return text;
  TextColumnBuilder builder;
  for (const Cell cell : text.cells) {
    builder.text().append(cell).append(cell.ends_with("+00") ? ":00" : "");
    builder.EndValue();
  }
  return builder.Finish(&array);
}

/// Whether the text is still the same value once a column has made a number of it.
bool SurvivesAsNumber(Cell text, bool is_number) {
  Cell bare = Trim(text);
  if (bare.starts_with('+')) bare.remove_prefix(1);
  double number = 0;
  if (bare.find_first_not_of("0123456789+-.eE") != Cell::npos ||
      std::from_chars(bare.begin(), bare.end(), number).ptr != bare.end() || bare.empty())
    return true;
  if (const auto whole = ToInteger(text); whole && (is_number || std::to_string(*whole) == text)) return true;
  std::string digits(bare.substr(0, bare.find_first_of("eE")));
  std::erase_if(digits, std::not_fn(IsDigit));
  const size_t first = digits.find_first_not_of('0');
  return is_number && (first == std::string::npos || (digits.find_last_not_of('0') - first < kRealDigits &&
                                                      std::isnormal(number) && std::abs(number) < 1e15));
}

/// One column's values, ready to be bound.
class Parameter {
 public:
  Parameter(const Column& column, ArrayPtr array)
      : column_(column),
        array_(std::move(array)),
        type_(array_->type_id()),
        is_number_(arrow::is_decimal(type_) || column.meaning == Meaning::kNumber),
        may_change_((is_number_ || type_ == Type::STRING) && MakesNumbers(column.native_type)) {
    if (type_ != Type::INT64 && type_ != Type::DOUBLE && type_ != Type::BOOL) text_ = FormatForStoring(*array_);
  }

  int Bind(sqlite3_stmt* statement, int place, int64_t row) const {
    if (array_->IsNull(row)) return sqlite3_bind_null(statement, place);
    if (type_ == Type::INT64) return sqlite3_bind_int64(statement, place, As<arrow::Int64Array>(*array_).Value(row));
    if (type_ == Type::BOOL)
      return sqlite3_bind_int(statement, place, As<arrow::BooleanArray>(*array_).Value(row) ? 1 : 0);
    if (type_ == Type::DOUBLE) {
      const double number = As<arrow::DoubleArray>(*array_).Value(row);
      if (std::isnan(number))
        throw Error(Code::kData, Formatted("SQLite would store the NaN in '{}' as NULL", column_.name));
      return sqlite3_bind_double(statement, place, number);
    }
    const Cell cell = text_.cells[row];
    if (type_ == Type::BINARY) return sqlite3_bind_blob64(statement, place, cell.data(), cell.size(), SQLITE_STATIC);
    if (may_change_ && !SurvivesAsNumber(cell, is_number_)) {
      throw Error(
          Code::kData,
          Formatted("column '{}' of type {} would change '{}'", column_.name, column_.native_type, Excerpt(cell)),
          "declare it with a type that has TEXT in its name");
    }
    return sqlite3_bind_text64(statement, place, cell.data(), cell.size(), SQLITE_STATIC, SQLITE_UTF8);
  }

 private:
  const Column& column_;
  ArrayPtr array_;
  Type::type type_;
  bool is_number_;
  bool may_change_;
  TextColumn text_;
};

}  // namespace

std::unique_ptr<sql::RowStream> Read(Database& database, const TableSchema& table, const std::string& query) {
  return std::make_unique<Rows>(database, table, query);
}

void RunForEachRow(Database& database, const Statement& statement, const TableSchema& table, const Batch& batch) {
  std::vector<Parameter> parameters;
  parameters.reserve(table.columns.size());
  for (const auto& column : table.columns)
    parameters.emplace_back(column, batch.rows->column(static_cast<int>(parameters.size())));
  for (int64_t row = 0; row < batch.size(); ++row) {
    for (size_t i = 0; i < parameters.size(); ++i)
      database.Check(parameters[i].Bind(statement.get(), static_cast<int>(i) + 1, row));
    database.Step(statement);
    sqlite3_reset(statement.get());
  }
}

TextColumn Literals(const arrow::Array& values) {
  const Type::type type = values.type_id();
  const TextColumn text = FormatForStoring(values);
  TextColumnBuilder builder;
  for (const Cell cell : text.cells) {
    std::string& out = builder.text();
    if (IsNull(cell)) {
      out += "NULL";
    } else if (arrow::is_floating(type) && !IsDigit(cell.back())) {
      if (cell == "NaN") throw Error(Code::kData, "SQLite would store a NaN as NULL");
      out += cell.starts_with('-') ? "-9e999" : "9e999";
    } else if (type == Type::BOOL || (arrow::is_numeric(type) && (type != Type::UINT64 || ToInteger(cell)))) {
      out += cell;
    } else if (type == Type::BINARY || cell.contains('\0')) {
      AppendHex(cell, out.append(type == Type::BINARY ? "(x'" : "CAST(x'"));
      out += type == Type::BINARY ? "')" : "' AS TEXT)";
    } else {
      out += QuoteDoubling(cell, '\'');
    }
    builder.EndValue();
  }
  return builder.Finish(nullptr);
}

}  // namespace culvert::sqlite
