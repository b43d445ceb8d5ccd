#include "connectors/odbc/link.h"

#include <algorithm>
#include <bit>

#include "base/abandonable.h"
#include "base/formatted.h"
#include "base/stopping.h"
#include "connectors/odbc/address.h"

namespace culvert::odbc {
namespace {

struct Diagnosis {
  std::string state;
  SQLINTEGER number = 0;  ///< The database's own.
  std::string message;

  bool IsOneOf(std::initializer_list<SQLINTEGER> numbers) const { return std::ranges::contains(numbers, number); }

  /// The numbers are SQL Server's, Oracle's and MySQL's, whose states do not tell these apart.
  Code code() const {
    if (state == "23505" || (state == "23000" && IsOneOf({2601, 2627, 1, 1062}))) return Code::kConflict;
    if (state.starts_with("22") || state.starts_with("23") || state == "44000") return Code::kData;
    const bool is_oracle = message.contains("ORA-");
    if (is_oracle ? IsOneOf({1400, 1407, 1438, 1461, 1722, 2290, 2291, 2292, 12899})
                  : state == "42000" && IsOneOf({2628, 8114, 8152}))
      return Code::kData;
    if (state.starts_with("40") || (is_oracle && number == 60)) return Code::kContention;
    if (state.starts_with("28") || state == "42501" || message.contains("authentication failed") ||
        (is_oracle ? IsOneOf({1017, 1031, 1950}) : state == "42000" && IsOneOf({229, 230, 262, 4060})))
      return Code::kAccess;
    const bool is_passing = state.starts_with("08") || state.starts_with("HYT") || state.starts_with("57") ||
                            state == "HY008" ||
                            (is_oracle && (IsOneOf({1033, 1034, 1089, 3113, 3114, 3135}) || number / 100 == 125));
    return is_passing ? Code::kTransient : Code::kFailed;
  }
};

/// The first record that is no mere warning.
Diagnosis Diagnose(SQLSMALLINT kind, SQLHANDLE handle) {
  Diagnosis found{.message = "the ODBC driver failed without a reason"};
  std::array<char16_t, 6> state{};
  std::array<char16_t, 1024> text{};
  SQLSMALLINT length = 0;
  for (SQLSMALLINT record = 1; found.state.empty() || found.state.starts_with("01"); ++record) {
    if (!SQL_SUCCEEDED(SQLGetDiagRecW(kind, handle, record, reinterpret_cast<SQLWCHAR*>(state.data()), &found.number,
                                      reinterpret_cast<SQLWCHAR*>(text.data()), text.size() - 1, &length)))
      break;
    found.state = found.message = "";
    AppendUtf8(state.data(), found.state);
    AppendUtf8(text.data(), found.message);
  }
  found.message = Formatted("{} ({})", ReplaceAll(Trim(found.message), "\n", " "), found.state);
  return found;
}

[[noreturn]] void Fail(SQLHDBC connection, SQLSMALLINT kind, SQLHANDLE handle) {
  const Diagnosis diagnosis = Diagnose(kind, handle);
  SQLUINTEGER is_dead = SQL_CD_FALSE;
  SQLGetConnectAttrW(connection, SQL_ATTR_CONNECTION_DEAD, &is_dead, 0, nullptr);
  throw Error(is_dead == SQL_CD_TRUE ? Code::kTransient : diagnosis.code(), diagnosis.message);
}

SQLPOINTER AsPointer(SQLULEN value) { return std::bit_cast<SQLPOINTER>(value); }

SQLHANDLE Allocate(SQLSMALLINT kind, SQLHANDLE parent) {
  SQLHANDLE handle = nullptr;
  if (!SQL_SUCCEEDED(SQLAllocHandle(kind, parent, &handle)))
    throw Error(Code::kTransient, "the ODBC connection is lost");
  return handle;
}

std::map<std::string, std::string> InstalledDrivers(SQLHENV environment) {
  std::map<std::string, std::string> drivers;
  std::array<SQLCHAR, 256> name{};
  std::array<SQLCHAR, 4096> attributes{};
  SQLSMALLINT length = 0;
  while (SQL_SUCCEEDED(SQLDrivers(environment, SQL_FETCH_NEXT, name.data(), name.size(), &length, attributes.data(),
                                  attributes.size() - 2, &length))) {
    std::string& file = drivers[reinterpret_cast<const char*>(name.data())];
    for (const auto& pair : SplitTrimmed({reinterpret_cast<const char*>(attributes.data()), attributes.size()}, '\0')) {
      if (Lower(pair).starts_with("driver=")) file = pair.substr(7);
    }
    attributes = {};
  }
  return drivers;
}

std::shared_ptr<void> Connect(const sql::Endpoint& endpoint) {
  const std::shared_ptr<void> environment(Allocate(SQL_HANDLE_ENV, nullptr),
                                          [](SQLHENV own) { SQLFreeHandle(SQL_HANDLE_ENV, own); });
  SQLSetEnvAttr(environment.get(), SQL_ATTR_ODBC_VERSION, AsPointer(SQL_OV_ODBC3), 0);
  std::shared_ptr<void> connection(Allocate(SQL_HANDLE_DBC, environment.get()), [environment](SQLHDBC own) {
    SQLEndTran(SQL_HANDLE_DBC, own, SQL_ROLLBACK);
    SQLDisconnect(own);
    SQLFreeHandle(SQL_HANDLE_DBC, own);
  });
  SQLSetConnectAttrW(connection.get(), SQL_ATTR_LOGIN_TIMEOUT, AsPointer(endpoint.connect_seconds), 0);
  Wide text(ConnectionString(endpoint, InstalledDrivers(environment.get())));
  if (SQL_SUCCEEDED(SQLDriverConnectW(connection.get(), nullptr, text.get(), text.size(), nullptr, 0, nullptr,
                                      SQL_DRIVER_NOPROMPT)))
    return connection;
  const Diagnosis diagnosis = Diagnose(SQL_HANDLE_DBC, connection.get());
  if (diagnosis.state.starts_with("IM") || diagnosis.message.contains("Can't open lib"))
    throw Error(Code::kJob, "the ODBC driver cannot be found or loaded: " + diagnosis.message, InstallHint(endpoint));
  throw Error(diagnosis.code(), Formatted("cannot connect to {}: {}", endpoint.host, diagnosis.message));
}

}  // namespace

void AppendUtf16(std::string_view utf8, std::u16string& out) {
  out.resize_and_overwrite(out.size() + utf8.size(), [&, start = out.size()](char16_t* text, size_t /*size*/) {
    char16_t* at = text + start;
    for (size_t i = 0; i < utf8.size();) {
      char32_t point = static_cast<unsigned char>(utf8[i++]);
      const int more = point < 0xC0 ? 0 : std::countl_one(static_cast<unsigned char>(point)) - 1;
      if (more > 0) point &= 0x3FU >> more;
      for (int k = 0; k < more && i < utf8.size(); ++k) point = point << 6 | (utf8[i++] & 0x3F);
      if (point > 0xFFFF) *at++ = static_cast<char16_t>(0xD7C0 + (point >> 10));
      *at++ = static_cast<char16_t>(point > 0xFFFF ? 0xDC00 | (point & 0x3FF) : point);
    }
    return at - text;
  });
}

void AppendUtf8(std::u16string_view utf16, std::string& out) {
  out.resize_and_overwrite(out.size() + 3 * utf16.size(), [&, start = out.size()](char* text, size_t /*size*/) {
    char* at = text + start;
    for (size_t i = 0; i < utf16.size(); ++i) {
      char32_t point = utf16[i];
      if (point < 0x80) {
        *at++ = static_cast<char>(point);
        continue;
      }
      if (point >> 10 == 0x36 && i + 1 < utf16.size() && utf16[i + 1] >> 10 == 0x37)
        point = ((point - 0xD7C0) << 10) | (utf16[++i] & 0x3FF);
      int more = point < 0x800 ? 1 : (point < 0x10000 ? 2 : 3);
      *at++ = static_cast<char>((0xFF80U >> more) | (point >> (6 * more)));
      while (more-- > 0) *at++ = static_cast<char>(0x80 | ((point >> (6 * more)) & 0x3F));
    }
    return at - text;
  });
}

Link::Link(const sql::Endpoint& endpoint, const std::stop_token& cancel)
    : cancel_(cancel), connection_(RunAbandonably(cancel, [endpoint] { return Connect(endpoint); })) {}

std::string Link::TextInfo(SQLUSMALLINT kind) const {
  std::array<char16_t, 256> wide{};
  SQLSMALLINT length = 0;
  SQLGetInfoW(handle(), kind, wide.data(), sizeof wide - 2, &length);
  std::string text;
  AppendUtf8(wide.data(), text);
  return text;
}

SQLUINTEGER Link::MaskInfo(SQLUSMALLINT kind) const {
  SQLUINTEGER mask = 0;
  SQLGetInfoW(handle(), kind, &mask, sizeof mask, nullptr);
  return mask;
}

void Link::Begin() {
  if (!SQL_SUCCEEDED(SQLSetConnectAttrW(handle(), SQL_ATTR_AUTOCOMMIT, AsPointer(SQL_AUTOCOMMIT_OFF), 0)))
    Fail(handle(), SQL_HANDLE_DBC, handle());
}

void Link::End(bool commits) {
  if (!SQL_SUCCEEDED(SQLEndTran(SQL_HANDLE_DBC, handle(), commits ? SQL_COMMIT : SQL_ROLLBACK)) ||
      !SQL_SUCCEEDED(SQLSetConnectAttrW(handle(), SQL_ATTR_AUTOCOMMIT, AsPointer(SQL_AUTOCOMMIT_ON), 0)))
    Fail(handle(), SQL_HANDLE_DBC, handle());
}

Statement::Statement(const Link& link)
    : link_(link),
      handle_(Allocate(SQL_HANDLE_STMT, link.handle()), [](SQLHSTMT own) { SQLFreeHandle(SQL_HANDLE_STMT, own); }),
      on_cancel_(link.cancel(), [this] { SQLCancel(handle()); }) {
  ThrowIfStopped(link.cancel());
}

bool Statement::Check(SQLRETURN outcome) const {
  if (!SQL_SUCCEEDED(outcome) && outcome != SQL_NO_DATA) Fail(link_.handle(), SQL_HANDLE_STMT, handle());
  return outcome != SQL_NO_DATA;
}

void Statement::Set(SQLINTEGER attribute, SQLULEN value) const { Point(attribute, AsPointer(value)); }

void Statement::Point(SQLINTEGER attribute, void* place) const {
  Check(SQLSetStmtAttrW(handle(), attribute, place, 0));
}

void Statement::Execute(std::string_view sql) const { Check(SQLExecDirectW(handle(), Wide(sql).get(), SQL_NTS)); }

void Statement::Prepare(std::string_view sql) const { Check(SQLPrepareW(handle(), Wide(sql).get(), SQL_NTS)); }

bool Statement::AppendValue(size_t column, SQLSMALLINT c_type, std::string& out) const {
  std::array<char16_t, 16 << 10> part;
  const SQLLEN room = sizeof part - (c_type == SQL_C_WCHAR ? 2 : (c_type == SQL_C_CHAR ? 1 : 0));
  std::string bytes;
  for (SQLLEN length = SQL_NO_TOTAL; length == SQL_NO_TOTAL || length > room;) {
    if (!Check(SQLGetData(handle(), column + 1, c_type, part.data(), sizeof part, &length))) {
      if (bytes.empty())
        throw Error(Code::kFailed, "the ODBC driver withholds a value", "try properties { fetch_rows = 1 }");
      break;
    }
    if (length == SQL_NULL_DATA) return false;
    bytes.append(reinterpret_cast<const char*>(part.data()), length == SQL_NO_TOTAL ? room : std::min(length, room));
  }
  if (c_type == SQL_C_WCHAR) {
    AppendUtf8({reinterpret_cast<const char16_t*>(bytes.data()), bytes.size() / 2}, out);
  } else {
    out += bytes;
  }
  return true;
}

std::vector<Strings> Statement::Rows() const {
  std::vector<Strings> rows;
  do {
    SQLSMALLINT width = 0;
    Check(SQLNumResultCols(handle(), &width));
    while (width > 0 && Check(SQLFetch(handle()))) {
      Strings& row = rows.emplace_back(width);
      for (size_t column = 0; column < row.size(); ++column) AppendValue(column, SQL_C_WCHAR, row[column]);
    }
  } while (Check(SQLMoreResults(handle())));
  return rows;
}

}  // namespace culvert::odbc
