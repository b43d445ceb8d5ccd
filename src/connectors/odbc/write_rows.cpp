#include <algorithm>
#include <cstring>

#include "base/formatted.h"
#include "base/stopping.h"
#include "connectors/odbc/dialect.h"
#include "connectors/odbc/rows.h"
#include "data/cast.h"

namespace culvert::odbc {
namespace {

using arrow::Type;

constexpr size_t kMostRows = 4096;
constexpr size_t kMostBytes = 4 << 20;
constexpr size_t kJoinedValues = 768;
constexpr SQLULEN kLongestShort = 2000;

/// SQL Server's older types round to 1/300 of a second, and to a minute.
void CheckOldTimes(const Column& column, const arrow::Array& values) {
  const bool is_small = column.native_type == "smalldatetime";
  if (values.type_id() != Type::TIMESTAMP ||
      !(is_small || (column.native_type == "datetime" && column.fraction_digits == 3)))
    return;
  for (const auto micros : As<arrow::TimestampArray>(values)) {
    const int64_t millis = (micros.value_or(0) / 1000 % 60'000 + 60'000) % 60'000;
    if (is_small ? millis != 0 : millis % 10 != 0 && millis % 10 != 3 && millis % 10 != 7)
      throw Error(Code::kData, Formatted("column '{}' of type {} would round a time", column.name, column.native_type),
                  "make it a datetime2");
  }
}

/// One column's values, and an array of some of them in the form that the driver reads.
class Parameter {
 public:
  Parameter(const Column& column, const ArrayPtr& array, bool dates_as_text) : array_(array) {
    CheckOldTimes(column, *array);
    const Type::type id = array->type_id();
    if (arrow::is_signed_integer(id) || id == Type::BOOL) {
      RowErrors none;
      array_ = CastColumn(array, {.type = id == Type::BOOL ? arrow::int8() : arrow::int64()}, {none, 0});
      id == Type::BOOL ? Fix(SQL_C_BIT, SQL_BIT, 1) : Fix(SQL_C_SBIGINT, SQL_BIGINT, 8);
    } else if (arrow::is_floating(id)) {
      id == Type::FLOAT ? Fix(SQL_C_FLOAT, SQL_REAL, 4) : Fix(SQL_C_DOUBLE, SQL_DOUBLE, 8);
    } else {
      text_ = FormatForDriver(*array);
      ChooseTextForm(column, dates_as_text);
    }
  }

  /// At least the bytes that the row's value takes.
  size_t WidthOf(size_t row) const {
    return fixed_width_ > 0 ? fixed_width_ : (text_.cells[row].size() + 1) * (c_type_ == SQL_C_WCHAR ? 2 : 1);
  }

  void Lay(size_t first, size_t rows, size_t width) {
    width_ = width;
    buffer_.resize(rows * width);
    lengths_.resize(rows);
    if (fixed_width_ > 0)
      std::memcpy(buffer_.data(), array_->data()->buffers[1]->data() + (array_->offset() + first) * width,
                  rows * width);
    std::u16string wide;
    for (size_t row = 0; row < rows; ++row) {
      lengths_[row] = array_->IsNull(static_cast<int64_t>(first + row)) ? SQL_NULL_DATA : 0;
      if (fixed_width_ > 0 || lengths_[row] == SQL_NULL_DATA) continue;
      Cell bytes = text_.cells[first + row];
      if (c_type_ == SQL_C_WCHAR) {
        if (bytes.contains('\0')) throw Error(Code::kData, "text has a zero byte, at which drivers cut it off");
        wide.clear();
        AppendUtf16(bytes, wide);
        bytes = {reinterpret_cast<const char*>(wide.data()), 2 * wide.size()};
      }
      std::ranges::copy(bytes, &buffer_[row * width]);
      lengths_[row] = std::ssize(bytes);
    }
  }

  /// From the row `first` of those that are laid out.
  void Bind(const Statement& statement, size_t place, size_t first) {
    const SQLULEN units = c_type_ == SQL_C_WCHAR ? width_ / 2 : width_;
    const bool is_long = size_ == kLongestShort && units > kLongestShort;
    const SQLSMALLINT long_type = c_type_ == SQL_C_WCHAR ? SQL_WLONGVARCHAR : SQL_LONGVARBINARY;
    statement.Check(SQLBindParameter(statement.handle(), place + 1, SQL_PARAM_INPUT, c_type_,
                                     is_long ? long_type : sql_type_, is_long ? units : size_, digits_,
                                     &buffer_[first * width_], static_cast<SQLLEN>(width_), &lengths_[first]));
  }

 private:
  void Fix(SQLSMALLINT c_type, SQLSMALLINT sql_type, size_t width) {
    c_type_ = c_type;
    sql_type_ = sql_type;
    fixed_width_ = width;
  }

  /// ODBC's own time has no fraction and its timestamp no offset, so the server reads those from text.
  void ChooseTextForm(const Column& column, bool dates_as_text) {
    const auto choose = [&](SQLSMALLINT c_type, SQLSMALLINT sql_type, int size, int digits = 0) {
      Fix(c_type, sql_type, 0);
      size_ = size;
      digits_ = static_cast<SQLSMALLINT>(digits);
    };
    const arrow::DataType& type = *array_->type();
    const int fraction = column.fraction_digits.value_or(6);
    if (arrow::is_decimal(type.id())) {
      choose(SQL_C_CHAR, SQL_DECIMAL, As<arrow::DecimalType>(type).precision(), As<arrow::DecimalType>(type).scale());
    } else if (type.id() == Type::DATE32 && !dates_as_text) {
      choose(SQL_C_CHAR, SQL_TYPE_DATE, 10);
    } else if (type.id() == Type::TIMESTAMP && !IsInstant(type) && !dates_as_text) {
      choose(SQL_C_CHAR, SQL_TYPE_TIMESTAMP, 19 + (fraction > 0 ? fraction + 1 : 0), fraction);
    } else if (type.id() == Type::BINARY) {
      choose(SQL_C_BINARY, SQL_VARBINARY, kLongestShort);
    } else {
      type.id() == Type::STRING ? choose(SQL_C_WCHAR, SQL_WVARCHAR, kLongestShort)
                                : choose(SQL_C_CHAR, SQL_VARCHAR, 64);
    }
    if (type.id() != Type::DATE32 && type.id() != Type::TIMESTAMP) return;
    for (const Cell cell : text_.cells) {
      if (!IsNull(cell) && (cell.find('-') != 4 || cell.ends_with("BC") || cell.starts_with("0000")))
        throw Error(Code::kData, Formatted("'{}' for '{}' is outside ODBC's years 1 to 9999", cell, column.name));
    }
  }

  ArrayPtr array_;
  TextColumn text_;
  SQLSMALLINT c_type_ = 0;
  SQLSMALLINT sql_type_ = 0;
  SQLULEN size_ = 0;
  SQLSMALLINT digits_ = 0;
  size_t fixed_width_ = 0;
  size_t width_ = 0;
  std::vector<char> buffer_;
  std::vector<SQLLEN> lengths_;
};

/// Lays out as many rows from `first` on as fit, given that each takes the room of the widest. Returns how many.
size_t LayRows(std::vector<Parameter>& parameters, size_t first, size_t end) {
  std::vector<size_t> widths(parameters.size());
  size_t rows = 0;
  for (; first + rows < end && rows < kMostRows; ++rows) {
    size_t row_bytes = 0;
    for (size_t i = 0; i < widths.size(); ++i) row_bytes += std::max(widths[i], parameters[i].WidthOf(first + rows));
    if (rows > 0 && (rows + 1) * row_bytes > kMostBytes) break;
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], parameters[i].WidthOf(first + rows));
  }
  for (size_t i = 0; i < widths.size(); ++i) parameters[i].Lay(first, rows, widths[i]);
  return rows;
}

/// A statement that takes `rows` rows at once, each with the columns `marks`.
class Prepared {
 public:
  Prepared(const Link& link, const std::string& sql, const std::vector<size_t>& marks, size_t rows)
      : link_(link), statement_(link), marks_(marks), rows_(rows) {
    statement_.Prepare(sql);
    statement_.Point(SQL_ATTR_PARAM_STATUS_PTR, statuses_.data());
  }

  /// For the laid-out rows from `first` on. Only a statement of one row can be run more `times` than once.
  void Run(std::vector<Parameter>& parameters, size_t first, size_t times) {
    statement_.Set(SQL_ATTR_PARAMSET_SIZE, times);
    for (size_t row = 0, place = 0; row < rows_; ++row) {
      for (const size_t column : marks_) parameters[column].Bind(statement_, place++, first + row);
    }
    const auto statuses = std::span(statuses_).first(times);
    std::ranges::fill(statuses, SQL_PARAM_SUCCESS);
    // A driver may call it a success with a warning when only some rows have failed, and tell with a later result.
    const auto check = [&](SQLRETURN outcome) {
      const bool has_failed = outcome != SQL_SUCCESS && std::ranges::contains(statuses, SQL_PARAM_ERROR);
      return statement_.Check(has_failed ? SQLRETURN{SQL_ERROR} : outcome);
    };
    check(SQLExecute(statement_.handle()));
    while (check(SQLMoreResults(statement_.handle()))) {
    }
    ThrowIfStopped(link_.cancel());
  }

 private:
  const Link& link_;
  std::vector<SQLUSMALLINT> statuses_ = std::vector<SQLUSMALLINT>(kMostRows);
  Statement statement_;
  const std::vector<size_t>& marks_;
  size_t rows_;
};

}  // namespace

void RunForEachRow(const Link& link, const Dialect& dialect, const RowSql& sql, const TableSchema& table,
                   std::span<const Batch> batches) {
  std::vector<Parameter> parameters;
  Prepared single(link, sql.text, sql.marks, 1);
  std::optional<Prepared> joined;
  const size_t joined_rows = sql.further_row.empty() ? 0 : kJoinedValues / sql.marks.size();
  for (const Batch& batch : batches) {
    parameters.clear();
    for (const auto& column : table.columns)
      parameters.emplace_back(column, batch.rows->column(static_cast<int>(parameters.size())), dialect.reads_date_text);
    for (size_t first = 0, rows = 0; std::cmp_less(first, batch.size()); first += rows) {
      rows = LayRows(parameters, first, batch.size());
      size_t done = 0;
      for (; joined_rows > 1 && done + joined_rows <= rows; done += joined_rows) {
        if (!joined) {
          const std::string text = sql.text + Join(Strings(joined_rows - 1, sql.further_row), "");
          joined.emplace(link, text, sql.marks, joined_rows);
        }
        joined->Run(parameters, done, 1);
      }
      if (done < rows) single.Run(parameters, done, rows - done);
    }
  }
}

}  // namespace culvert::odbc
