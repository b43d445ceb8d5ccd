#include "connectors/odbc/dialect.h"

#include "data/format_bytes.h"

namespace culvert::odbc {
namespace {

using arrow::Type;

constexpr int64_t kKeyLength = 255;

Dialect SqlServer() {
  return {
      .session = {"SET DATEFORMAT ymd"},
      .default_schema = "SELECT SCHEMA_NAME()",
      .any_order = "(SELECT NULL)",
      .merge_end = ";",
      .instant_in_utc = "CAST(SWITCHOFFSET({0}, '+00:00') AS datetime2)",
      // SAVE alone does not begin the driver's implicit transaction.
      .set_savepoint = "IF @@TRANCOUNT = 0 SELECT TOP 0 1 FROM sys.objects; SAVE TRANSACTION {0}",
      .roll_back_to = "ROLLBACK TRANSACTION {0}",
      .release_savepoint = "",
      .create_schema =
          "IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE QUOTENAME(name, '\"') = {1}) EXEC('CREATE SCHEMA ' + {1})",
      .await_writers = "SELECT TOP 1 1 FROM {0} WITH (TABLOCK, HOLDLOCK)",
      .allow_identity = "IF OBJECTPROPERTY(OBJECT_ID({1}), 'TableHasIdentity') = 1 SET IDENTITY_INSERT {0} ON",
      .forbid_identity = "IF OBJECTPROPERTY(OBJECT_ID({1}), 'TableHasIdentity') = 1 SET IDENTITY_INSERT {0} OFF",
      .rename_table = "EXEC sp_rename {1}, {3}",
      .retype = "ALTER TABLE {0} ALTER COLUMN {1} {2} {3}",
      .allow_null = "ALTER TABLE {0} ALTER COLUMN {1} {2} NULL",
      .renames_by_procedure = true,
      .boolean = "bit",
      .most_digits = 38,
      .timestamp = "datetime2(6)",
      .instant = "datetimeoffset(6)",
      .short_text = "nvarchar({0})",
      .key_text = "nvarchar({0}) COLLATE Latin1_General_100_BIN2",  // or the keys `a` and `A` would be one
      .any_text = "nvarchar(max)",
      .long_text = "nvarchar(max)",
      .long_bytes = "varbinary(max)",
      .yes = "1",
      .no = "0",
      .text_prefix = "N",
      .bytes_literal = "0x{0}",
      .date_literal = "CAST('{0}' AS date)",
      .timestamp_literal = "CAST('{0}' AS datetime2)",
      .instant_literal = "CAST('{0}' AS datetimeoffset)",
      .is_known = true};
}

Dialect Oracle() {
  return {.session = {"ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS' "
                      "NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF' "
                      "NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM'",
                      "ALTER SESSION SET TIME_ZONE = '+00:00'"},
          .default_schema = "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL",
          .one_row_table = "DUAL",
          .instant_in_utc = "SYS_EXTRACT_UTC({0})",
          .release_savepoint = "",
          .drop_table =
              "BEGIN EXECUTE IMMEDIATE 'DROP TABLE ' || {1} || ' PURGE'; "
              "EXCEPTION WHEN OTHERS THEN IF SQLCODE != -942 THEN RAISE; END IF; END;",
          .await_writers = "LOCK TABLE {0} IN SHARE MODE",
          .retype = "ALTER TABLE {0} MODIFY ({1} {2})",
          .allow_null = "ALTER TABLE {0} MODIFY ({1} NULL)",
          .boolean = "NUMBER(1)",
          .smallint = "NUMBER(5)",
          .integer = "NUMBER(10)",
          .bigint = "NUMBER(19)",
          .real = "BINARY_FLOAT",
          .double_precision = "BINARY_DOUBLE",
          .most_digits = 38,
          .time = "VARCHAR2(15)",
          .short_text = "VARCHAR2({0} CHAR)",
          .key_text = "VARCHAR2({0} CHAR)",
          .any_text = "VARCHAR2(4000)",
          .short_bytes = "RAW({0})",
          .longest_short = 2000,
          .yes = "1",
          .no = "0",
          .bytes_literal = "HEXTORAW('{0}')",
          .is_known = true,
          .empty_is_null = true};
}

/// Also the databases that derive from it and say so.
Dialect Postgres() {
  // Left alone, its driver undoes more than a failed statement, and holds whole results in memory.
  return {.attributes = {{"protocol", "7.4-0"}, {"usedeclarefetch", "1"}, {"fetch", "4096"}},
          .session = {"SET TIME ZONE 'UTC'", "SET standard_conforming_strings = on", "SET extra_float_digits = 3"},
          .default_schema = "SELECT current_schema()",
          .instant_in_utc = "({0} AT TIME ZONE 'UTC')",
          .date_as_text = "CAST({0} AS varchar(40))",
          .create_schema = "CREATE SCHEMA IF NOT EXISTS {0}",
          .await_writers = "LOCK TABLE {0} IN SHARE MODE",
          .retype = "ALTER TABLE {0} ALTER COLUMN {1} TYPE {2} USING CAST({1} AS {2})",
          .most_digits = 76,
          .any_text = "text",
          .long_text = "text",
          .short_bytes = "bytea",
          .long_bytes = "bytea",
          .bytes_literal = "decode('{0}', 'hex')",
          .instant_literal = "TIMESTAMPTZ '{0}'",
          .is_known = true,
          .can_refetch = true,
          .joins_inserts = true,
          .reads_date_text = true,
          .made_up_length = 255};
}

}  // namespace

const Dialect& Dialect::Of(std::string_view product) {
  static const std::map<std::string, Dialect> known{
      {"sql server", SqlServer()}, {"oracle", Oracle()}, {"postgres", Postgres()}};
  static const Dialect standard;
  for (const auto& [word, dialect] : known) {
    if (Lower(product).contains(word)) return dialect;
  }
  return standard;
}

std::string Dialect::TypeOf(const Column& column, bool is_key) const {
  const int64_t length = column.meaning == Meaning::kUuid ? 36 : column.length;
  const bool is_short = length > 0 && length <= longest_short;
  switch (column.type->id()) {
    case Type::BOOL:
      return boolean;
    case Type::INT8:
    case Type::UINT8:
    case Type::INT16:
      return smallint;
    case Type::UINT16:
    case Type::INT32:
      return integer;
    case Type::UINT32:
    case Type::INT64:
      return bigint;
    case Type::UINT64:
      return "DECIMAL(20, 0)";
    case Type::FLOAT:
      return real;
    case Type::DOUBLE:
      return double_precision;
    case Type::DECIMAL128:
    case Type::DECIMAL256: {
      const auto& decimal = As<arrow::DecimalType>(*column.type);
      if (decimal.precision() > most_digits) return Fill(short_text, decimal.precision() + 3);
      return Formatted("DECIMAL({}, {})", decimal.precision(), decimal.scale());
    }
    case Type::DATE32:
      return "DATE";
    case Type::TIME64:
      return time;
    case Type::DURATION:
      return Fill(short_text, 32);
    case Type::TIMESTAMP:
      return IsInstant(*column.type) ? instant : timestamp;
    case Type::BINARY:
      return is_short || is_key ? Fill(short_bytes, is_short ? length : kKeyLength) : long_bytes;
    default:
      if (is_short || is_key) return Fill(is_key ? key_text : short_text, is_short ? length : kKeyLength);
      return length == 0 && column.type->id() == Type::STRING && column.meaning != Meaning::kJson ? any_text
                                                                                                  : long_text;
  }
}

std::string Dialect::TextLiteral(std::string_view text) const {
  if (text.contains('\0') || (!is_known && text.contains('\\'))) {
    throw Error(
        Code::kData,
        Formatted("'{}' has a zero byte or a backslash, which cannot be put in this database's SQL", Excerpt(text)),
        "name a table instead of a query");
  }
  return text_prefix + QuoteDoubling(text, '\'');
}

TextColumn Dialect::Literals(const arrow::Array& values) const {
  const Type::type type = values.type_id();
  const TextColumn text = FormatForDriver(values);
  TextColumnBuilder builder;
  for (const Cell cell : text.cells) {
    std::string& out = builder.text();
    if (IsNull(cell)) {
      out += "NULL";
    } else if (type == Type::BOOL) {
      out += cell == "true" ? yes : no;
    } else if ((arrow::is_numeric(type) || arrow::is_decimal(type)) && IsDigit(cell.back())) {
      out += cell;
    } else if (type == Type::BINARY) {
      std::string digits;
      AppendHex(cell, digits);
      out += Fill(bytes_literal, digits);
    } else if (type == Type::DATE32 || type == Type::TIMESTAMP) {
      out +=
          Fill(type == Type::DATE32 ? date_literal : (IsInstant(*values.type()) ? instant_literal : timestamp_literal),
               cell);
    } else {
      out += TextLiteral(cell);
    }
    builder.EndValue();
  }
  return builder.Finish(nullptr);
}

TextColumn FormatForDriver(const arrow::Array& values) {
  TextColumn text = FormatBytes(values);
  if (!IsInstant(*values.type())) return text;
  TextColumnBuilder builder;
  for (const Cell cell : text.cells) {
    if (!IsNull(cell))
      builder.text().append(cell.substr(0, cell.rfind('+'))).append(cell.contains('.') ? "" : ".0").append("+00:00");
    builder.EndValue();
  }
  return builder.Finish(&values);
}

}  // namespace culvert::odbc
