
#include "connectors/mysql/dates.h"
#include "connectors/mysql/rows.h"
#include "connectors/mysql/types.h"
#include "connectors/sql/statements.h"
#include "data/batch_size.h"
#include "data/calendar.h"
#include "data/cast.h"
#include "data/parse_column.h"

namespace culvert::mysql {
namespace {

using arrow::Type;

constexpr size_t kBlockBytes = 256 << 10;
constexpr int kLengthPrefixed = -1;

[[noreturn]] void ThrowMalformed() {
  throw Error(Code::kFailed, "the server sent a row that does not match its columns");
}

/// The protocol is little-endian, as are all machines that culvert is built for.
template <typename T>
T ReadNumber(const char* bytes, size_t size = sizeof(T)) {
  static_assert(std::endian::native == std::endian::little);
  T value = 0;
  std::memcpy(&value, bytes, size);
  return value;
}

/// Dates and times come with trailing zero parts left out.
int64_t ClockMicros(Cell bytes) {
  const int64_t seconds = bytes.size() >= 3 ? (bytes[0] * 60 + bytes[1]) * 60 + bytes[2] : 0;
  return seconds * kMicrosPerSecond + (bytes.size() >= 7 ? ReadNumber<uint32_t>(bytes.data() + 3) : 0);
}

WireTime TimeOf(Cell cell) {
  if (cell.size() < 4) return {};
  return {{ReadNumber<uint16_t>(cell.data()), cell[2], cell[3]}, ClockMicros(cell.substr(4))};
}

int64_t DurationOf(Cell cell) {
  if (cell.size() < 8) return 0;
  return (cell[0] != 0 ? -1 : 1) *
         (ReadNumber<uint32_t>(cell.data() + 1) * kMicrosPerDay + ClockMicros(cell.substr(5)));
}

class BinaryRowStream final : public sql::RowStream {
 public:
  BinaryRowStream(Client& client, const std::string& sql, const TableSchema& table, bool zero_dates_are_null)
      : client_(client),
        statement_(client.Prepare(sql)),
        table_(table),
        schema_(table.ToArrow()),
        zero_dates_are_null_(zero_dates_are_null) {
    if (mysql_stmt_execute(statement_.get()) != 0) throw client.Failure();
    for (const auto& field : std::span(statement_->fields, statement_->field_count)) {
      const Column& column = wire_.emplace_back(WireColumn(field));
      const bool is_fixed = arrow::is_numeric(column.type->id()) && field.type != MYSQL_TYPE_BIT;
      widths_.push_back(is_fixed ? column.type->byte_width() : kLengthPrefixed);
    }
    cells_.resize(wire_.size());
  }

  BinaryRowStream(const BinaryRowStream&) = delete;
  BinaryRowStream& operator=(const BinaryRowStream&) = delete;

  /// Packets are read past the library's row-by-row interface, so it is told here that none are left.
  ~BinaryRowStream() override {
    if (is_open_) client_.Abandon();
    statement_->state = MYSQL_STMT_FETCH_DONE;
    client_.handle()->status = MYSQL_STATUS_READY;
  }

  std::optional<CheckedBatch> Next() override {
    if (wire_.size() != table_.columns.size()) ThrowMalformed();
    ReceiveBlock();
    if (row_ends_.empty()) return std::nullopt;
    for (auto& column : cells_) column.clear();
    size_t start = 0;
    for (const size_t end : row_ends_) CutRow(block_.data() + std::exchange(start, end), block_.data() + end);
    CheckedBatch result;
    arrow::ArrayVector arrays;
    for (size_t i = 0; i < wire_.size(); ++i) {
      const ColumnErrors errors{result.errors, static_cast<int>(i)};
      const Column& wanted = table_.columns[i];
      arrays.push_back(CastColumn(Decode(wire_[i], wanted, cells_[i], errors), {.type = wanted.type}, errors));
    }
    result.batch.rows = arrow::RecordBatch::Make(schema_, std::ssize(row_ends_), std::move(arrays));
    return result;
  }

 private:
  void ReceiveBlock() {
    block_.clear();
    row_ends_.clear();
    const size_t wanted = BatchBytesFor(cells_.size(), kBlockBytes);
    while (is_open_ && block_.size() < wanted) {
      const unsigned long size = mysql_net_read_packet(client_.handle());
      if (size == static_cast<unsigned long>(-1) || size == static_cast<unsigned>(-1)) throw client_.Failure();
      const auto* packet = reinterpret_cast<const char*>(client_.handle()->net.read_pos);
      is_open_ = packet[0] == 0;  // a row starts with 0, and the end with 0xFE
      if (is_open_) row_ends_.push_back(block_.append(packet, size).size());
    }
  }

  /// A row is a zero, a bitmap of NULLs that starts at its third bit, and the other values.
  void CutRow(const char* at, const char* end) {
    const auto* nulls = reinterpret_cast<const uint8_t*>(at + 1);
    at += 1 + (cells_.size() + 9) / 8;
    if (at > end) ThrowMalformed();
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (arrow::bit_util::GetBit(nulls, i + 2)) {
        cells_[i].emplace_back();
        continue;
      }
      size_t size = widths_[i];
      if (widths_[i] == kLengthPrefixed) {
        size = static_cast<uint8_t>(*at++);  // at worst the block's terminator
        const size_t prefix = size < 0xFC ? 0 : (size == 0xFE ? 8 : size - 0xFA);
        if (std::cmp_less(end - at, prefix)) ThrowMalformed();
        if (prefix > 0) size = ReadNumber<uint64_t>(std::exchange(at, at + prefix), prefix);
      }
      if (std::cmp_less(end - at, size)) ThrowMalformed();
      cells_[i].emplace_back(std::exchange(at, at + size), size);
    }
  }

  template <typename T>
  static ArrayPtr Fixed(const TypePtr& type, Cells cells) {
    return BuildFixed<T>(type, cells, [](Cell cell, size_t /*row*/, T& out) {
      out = ReadNumber<T>(cell.data());
      return true;
    });
  }

  ArrayPtr Decode(const Column& wire, const Column& wanted, Cells cells, const ColumnErrors& errors) const {
    const TypePtr& type = wire.type;
    if (wire.native_type == "bit") {
      return BuildFixed<uint64_t>(type, cells, [](Cell cell, size_t /*row*/, uint64_t& out) {
        out = 0;
        for (const unsigned char byte : cell) out = out << 8 | byte;
        return true;
      });
    }
    switch (type->id()) {
      case Type::DATE32:
        return BuildDates<int32_t>(wanted, cells, [](Cell cell) { return TimeOf(cell); }, zero_dates_are_null_, errors);
      case Type::TIMESTAMP:
        return BuildDates<int64_t>(wanted, cells, [](Cell cell) { return TimeOf(cell); }, zero_dates_are_null_, errors);
      case Type::DURATION:
        return BuildFixed<int64_t>(type, cells, [](Cell cell, size_t /*row*/, int64_t& out) {
          out = DurationOf(cell);
          return true;
        });
      case Type::FLOAT:
        return Fixed<uint32_t>(type, cells);
      case Type::DOUBLE:
        return Fixed<uint64_t>(type, cells);
      default:
        if (!arrow::is_integer(type->id())) return ParseColumn(wire, cells, {}, errors);
        return VisitInteger(*type, [&]<typename T>(T) { return Fixed<T>(type, cells); });
    }
  }

  Client& client_;
  Statement statement_;
  const TableSchema& table_;
  std::shared_ptr<arrow::Schema> schema_;
  bool zero_dates_are_null_;
  bool is_open_ = true;
  std::vector<Column> wire_;
  std::vector<int> widths_;
  std::string block_;
  std::vector<size_t> row_ends_;
  std::vector<std::vector<Cell>> cells_;
};

}  // namespace

std::unique_ptr<sql::RowStream> Read(Client& client, const TableSchema& table, const sql::Selection& selection,
                                     const sql::ReadStyle& style) {
  // The server may drop the ORDER BY of a query inside another, so one that needs nothing around it runs as it is.
  const std::string query =
      !selection.verbatim.empty() ? selection.verbatim : sql::SelectStatement(QuoteAll(table.ColumnNames()), selection);
  return std::make_unique<BinaryRowStream>(client, query, table, style.zero_dates_are_null);
}

}  // namespace culvert::mysql
