#include "connectors/mysql/binlog/binlog.h"

#include <zlib.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/formatted.h"
#include "connectors/mysql/binlog/compressed.h"
#include "connectors/mysql/binlog/statement.h"
#include "connectors/mysql/binlog/table_map.h"
#include "data/binary_text.h"
#include "data/calendar.h"

namespace culvert::mysql {
namespace {

using Kind = cdc::Alteration::Kind;

enum EventType : uint8_t {
  kQuery = 2,
  kRotate = 4,
  kFormat = 15,
  kCommit = 16,
  kLoadQuery = 18,
  kTableMap = 19,
  kRowsV1 = 23,  // here and below, inserts; updates and deletes follow
  kIncident = 26,
  kHeartbeat = 27,
  kRowsV2 = 30,
  kGtid = 33,
  kAnonymousGtid = 34,
  kXaPrepare = 38,
  kPartialUpdate = 39,
  kPayload = 40,
  kMariaDbGtid = 162,
  kCompressedQuery = 165,
  kCompressedRowsV1 = 166,
  kCompressedRowsV2 = 169,
};

/// Stop, variables and file blocks for statements, comments, lists of GTIDs, group replication's own, and MariaDB's.
constexpr std::array<uint8_t, 17> kWithoutRows{3, 5, 9, 11, 13, 14, 17, 28, 29, 35, 36, 37, 41, 160, 161, 163, 164};
constexpr size_t kHeaderBytes = 19;
constexpr size_t kMostHeldBytes = 16 << 20;

struct Event {
  std::string_view bytes;  ///< Without the checksum.

  uint64_t Field(size_t at, size_t size) const { return LittleEndian({bytes.data() + at, size}); }
  int64_t micros() const { return static_cast<int64_t>(Field(0, 4)) * kMicrosPerSecond; }
  uint8_t type() const { return bytes[4]; }
  uint32_t server() const { return Field(5, 4); }
  uint64_t size() const { return Field(9, 4); }
  uint64_t end() const { return Field(13, 4); }
  bool is_ignorable() const { return (Field(17, 2) & 0x80) != 0; }
  std::string_view body() const { return bytes.substr(kHeaderBytes); }
};

class Binlog final : public cdc::Log {
 public:
  Binlog(const cdc::Capture& capture, BinlogSetup setup)
      : Log(capture, setup.most_rows),
        setup_(std::move(setup)),
        position_(capture.position),
        has_checksums_(setup_.link->has_checksums()),
        folds_case_(capture.native.value("folds_case", false)) {
    if (position_.by_gtid) position_.file.clear();  // it may be another server's
    for (const auto& captured : capture.tables) {
      by_name_[NameOf(captured.logged.id.database, captured.logged.id.table)] = tables_.size();
      Table& table = tables_.emplace_back();
      for (const auto& segment : captured.segments) table.marks.push_back(segment.mark);
      if (captured.native.contains("described_at"))
        table.described_at = captured.native["described_at"].get<mysql::Position>();
    }
  }

 private:
  struct Table {
    std::vector<mysql::Position> marks;
    std::optional<mysql::Position> described_at;  ///< If its known columns are those of a later place.
    std::string mapped_columns;
    std::vector<LoggedType> types;
    bool has_had_rows = false;
  };

  bool Step(Clock::time_point /*deadline*/) override {
    try {
      if (const auto inner = payload_ ? payload_->Next() : std::nullopt) return Handle({*inner}, /*is_inner=*/true);
      payload_.reset();
      const std::optional<std::string_view> bytes = setup_.link->Next();
      has_ended_ = !bytes;
      if (has_ended_ && is_in_transaction_) throw Error(Code::kTransient, "the binlog ended inside a transaction");
      if (has_ended_ && !CanRest()) throw Error(Code::kTransient, "the binlog ended past 4 GB, before its next file");
      return bytes && Handle(Verified(*bytes), /*is_inner=*/false);
    } catch (const Error& error) {
      if (error.code() != Code::kData) throw;
      throw Error(Code::kFailed, Formatted("cannot read the binlog at {}: {}", Describe(), error.what()),
                  "pass it by copying all tables again, with --resnapshot '*'");
    }
  }

  /// The protocol cannot start at an offset of more than 32 bits, which a file has only until its next event.
  bool CanRest() const override { return !is_in_transaction_ && (position_.by_gtid || position_.offset >> 32 == 0); }
  Json Where() const override { return position_; }

  bool IsAtStop() const override {
    const auto& stop = setup_.stop;
    return has_ended_ ||
           (stop && (stop->by_gtid ? position_.gtids.Contains(stop->gtids) : position_.HasReached(*stop)));
  }

  bool IsAfter(const mysql::Position& mark) const {
    return mark.by_gtid && gtid_.number != 0 ? !mark.gtids.Contains(gtid_) : position_.HasReached(mark);
  }

  size_t MarksPassed(size_t table) const override {
    const auto& marks = tables_[table].marks;
    return std::ranges::find_if_not(marks, [&](const auto& mark) { return IsAfter(mark); }) - marks.begin();
  }

  std::string Describe() const override {
    return gtid_.number != 0 ? gtid_.ToString() : Formatted("{}:{}", position_.file, position_.offset);
  }

  ArrayPtr Decode(size_t table, const Rows& rows, size_t column, const ColumnErrors& errors) override {
    const size_t logged = std::ranges::find(rows.places, column) - rows.places.begin();
    try {
      return DecodeValues(
          tables_[table].types[logged], rows.read.columns[column], rows.cells[column], setup_.style.zero_dates_are_null,
          [&](const Strings& expressions) { return setup_.link->Evaluate(expressions); }, errors);
    } catch (const Error& error) {
      throw error.code() == Code::kData ? Stuck(table, error.what()) : error;
    }
  }

  std::string NameOf(std::string_view database, std::string_view table) const {
    const std::string name = std::string(database).append(1, '\0').append(table);
    return folds_case_ ? Lower(name) : name;
  }

  bool IsWanted(size_t table) const { return position_.not_before_micros == 0 && Wants(table); }

  Event Verified(std::string_view bytes) {
    constexpr size_t kChecksumBytes = 4;
    const uint8_t type = ByteCursor(bytes).Take(kHeaderBytes)[4];
    if (type == kFormat) has_checksums_ = bytes[bytes.size() - kChecksumBytes - 1] == 1;
    if (!has_checksums_) return {bytes};
    if (bytes.size() < kHeaderBytes + kChecksumBytes) ThrowUndecodable();
    const Event event{bytes.substr(0, bytes.size() - kChecksumBytes)};
    const uint64_t checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), event.bytes.size());
    // A file's first event is changed in place while the file is in use.
    if (type != kFormat && checksum != LittleEndian(bytes.substr(event.bytes.size())))
      throw Error(Code::kData, "an event has a wrong checksum");
    return event;
  }

  /// Returns false for a heartbeat.
  bool Handle(const Event& event, bool is_inner) {
    const uint8_t type = event.type();
    if (type == kHeartbeat) {
      if (!is_in_transaction_ && position_.by_gtid) position_.offset = std::max(position_.offset, event.end());
      if (std::exchange(was_heartbeat_, true)) CaughtUp();  // a single one may stand for transactions passed over
      return false;
    }
    was_heartbeat_ = false;
    if (!is_inner && event.end() != 0 && type != kRotate) {
      const uint64_t end = event_end_ >> 32 << 32 | event.end();
      event_end_ = end < event_end_ && type != kFormat ? end + (uint64_t{1} << 32) : end;
    }
    if (type == kRotate || type == kFormat) {
      OnFile(event);
    } else if (type == kGtid || type == kAnonymousGtid || type == kMariaDbGtid) {
      OnGtid(event);
    } else if (type == kPayload && !is_inner) {
      payload_.emplace(event.body());
    } else if (type == kQuery || type == kLoadQuery || type == kCompressedQuery) {
      OnQuery(event);
    } else if (type == kCommit) {
      EndTransaction();
    } else if (type == kXaPrepare) {
      position_.prepared[xa_name_] = std::exchange(held_, {});
      if (ByteCursor(event.body()).Number(1) != 0) CommitPrepared(xa_name_);  // in one phase
      EndTransaction();
    } else if (!OnRowsOrMap(event) && !std::ranges::contains(kWithoutRows, type) && !event.is_ignorable()) {
      throw Error(Code::kData, type == kIncident ? "the server has logged that changes are missing from it"
                                                 : Formatted("events of type {} are not supported", type));
    }
    if (!is_in_transaction_) position_.offset = std::max(position_.offset, event_end_);
    return true;
  }

  void OnFile(const Event& event) {
    ByteCursor body(event.body());
    if (is_in_transaction_) throw Error(Code::kData, "a file ends inside a transaction");
    if (event.type() == kRotate) {
      event_end_ = position_.offset = body.Number(8);
      if (!IsUtf8(body.rest())) ThrowUndecodable();
      if (std::exchange(position_.file, body.rest()) != body.rest()) position_.file_time = 0;
      return;
    }
    const uint64_t known = std::exchange(position_.file_time, event.micros());
    if (position_.by_gtid || known == 0 || known == position_.file_time) return;
    throw cdc::LostPosition(Formatted("the binlog was reset, and {} is now another file", position_.file));
  }

  void OnGtid(const Event& event) {
    constexpr uint64_t kStandalone = 1;
    constexpr uint64_t kPreparedXa = 64;
    constexpr size_t kCommitTimeAt = 42;
    if (is_in_transaction_) throw Error(Code::kData, "a transaction begins inside another");
    ByteCursor body(event.body());
    int64_t micros = event.micros();
    if (event.type() == kMariaDbGtid) {
      const uint64_t number = body.Number(8);
      gtid_ = Gtid::OfMariaDb(body.Number(4), event.server(), number);
      const uint64_t flags = body.Number(1);
      has_begun_ = (flags & kStandalone) == 0;
      is_xa_ = (flags & kPreparedXa) != 0;
    } else {
      body.Take(1);
      std::ranges::copy(body.Take(gtid_.source.size()), gtid_.source.begin());
      gtid_.number = body.Number(8);
      if (event.body().size() >= kCommitTimeAt + 7)
        micros = static_cast<int64_t>(LittleEndian(event.body().substr(kCommitTimeAt, 7)) & ((uint64_t{1} << 55) - 1));
    }
    if (position_.by_gtid && gtid_.number == 0) throw Error(Code::kData, "the server has stopped giving GTIDs");
    if (event_end_ > event.size()) position_.offset = std::max(position_.offset, event_end_ - event.size());
    if (micros >= position_.not_before_micros) position_.not_before_micros = 0;
    if (IsAtStop()) return;
    is_in_transaction_ = true;
    BeginTransaction(micros);
  }

  void EndTransaction() {
    if (position_.by_gtid && gtid_.number != 0) position_.gtids.Add(gtid_);
    is_in_transaction_ = has_begun_ = is_xa_ = false;
    gtid_ = {};
    mapped_.clear();
    touched_.clear();
    held_.clear();
    held_bytes_ = 0;
  }

  void OnQuery(const Event& event) {
    constexpr size_t kLoadFields = 13;
    LoggedStatement statement(event.body(), event.type() == kLoadQuery ? kLoadFields : 0);
    const std::string inflated = event.type() == kCompressedQuery ? Inflate(statement.text) : "";
    if (event.type() == kCompressedQuery) statement.text = inflated;
    const std::string_view text = statement.text;
    if (text == "BEGIN" || text.starts_with("XA START")) {
      has_begun_ = true;
      is_xa_ = text != "BEGIN";
    } else if (text.starts_with("XA ")) {
      OnXa(text);
    } else if (text.starts_with("ROLLBACK")) {
      // Undone rows are logged only in a transaction that also wrote to a table without transactions.
      for (const size_t table : touched_)
        Alter({table, Kind::kUnknown, "has rows in the log that were then rolled back"});
      if (text == "ROLLBACK") EndTransaction();
    } else {
      if (text != "COMMIT") OnStatement(statement);
      has_begun_ |= text.ends_with(" START TRANSACTION");  // CREATE TABLE … SELECT
      if (text == "COMMIT" || !has_begun_) EndTransaction();
    }
  }

  void OnXa(std::string_view text) {
    const std::string name = StableHash(text.substr(std::min(text.find('X', 3), text.size())));
    if (text.starts_with("XA END")) {
      xa_name_ = name;
      return;
    }
    if (text.starts_with("XA COMMIT")) CommitPrepared(name);
    position_.prepared.erase(name);
    EndTransaction();
  }

  void CommitPrepared(const std::string& name) {
    auto prepared = position_.prepared.extract(name);
    for (size_t table = 0; prepared.empty() && table < tables_.size(); ++table) {
      if (IsWanted(table))
        Alter({table, Kind::kUnknown,
               "may have been changed by an XA transaction that was prepared before the job began"});
    }
    if (prepared.empty()) return;
    is_xa_ = false;
    for (const auto& encoded : prepared.mapped()) {
      const std::string bytes = DecodeBase64(encoded).value_or("");
      OnRowsOrMap({bytes});
    }
  }

  void OnStatement(const LoggedStatement& statement) {
    const StatementReader reader(statement, folds_case_);
    for (size_t index = 0; index < tables_.size(); ++index) {
      const cdc::Captured& captured = capture().tables[index];
      if (!IsWanted(index)) continue;
      if (reader.writes_rows() && reader.Mentions(captured.logged.id))
        throw Stuck(index, "a write to it is logged as a statement", "see that every session has binlog_format = ROW");
      const Table& table = tables_[index];
      const bool is_known = table.described_at && !IsAfter(*table.described_at);
      std::optional<cdc::Alteration> alteration;
      try {
        alteration = reader.EffectOn(captured, setup_.style);
      } catch (const Error& error) {
        if (!is_known) throw Stuck(index, Formatted("{} ({})", error.what(), Excerpt(statement.text, 200)));
        alteration.emplace();
      }
      if (!alteration) continue;
      alteration->table = index;
      if (!is_known || alteration->kind == Kind::kTruncated) {
        Alter(std::move(*alteration));
      } else if (table.has_had_rows) {
        throw Stuck(index, "it was altered after the job's start position, so its earlier rows were read wrongly");
      }
    }
  }

  /// Returns whether the event is one of those.
  bool OnRowsOrMap(const Event& event) {
    const uint8_t type = event.type();
    constexpr std::array<uint8_t, 4> kFamilies{kRowsV1, kRowsV2, kCompressedRowsV1, kCompressedRowsV2};
    const auto* family =
        std::ranges::find_if(kFamilies, [&](uint8_t first) { return type >= first && type < first + 3; });
    if (family == kFamilies.end() && type != kTableMap && type != kPartialUpdate) return false;
    if (!is_in_transaction_) throw Error(Code::kData, "the position lies inside a transaction");
    const uint64_t number = ByteCursor(event.body()).Number(6);
    if (type == kTableMap) {
      const TableMap map(event.body());
      const auto found = by_name_.find(NameOf(map.database, map.table));
      // What an XA transaction holds counts from its commit, which may come after a mark that this does not.
      const bool matters =
          found != by_name_.end() &&
          (is_xa_ ? capture().tables[found->second].status != cdc::Captured::Status::kIdle : IsWanted(found->second));
      mapped_[number] = matters ? std::optional(found->second) : std::nullopt;
    }
    const auto mapped = mapped_.find(number);
    if (mapped == mapped_.end()) throw Error(Code::kData, "rows come without their table's map");
    const std::optional<size_t> table = mapped->second;
    if (!table) return true;
    touched_.insert(*table);
    if (type == kPartialUpdate)
      throw Stuck(*table, "a JSON value is logged in part", "see that every session has binlog_row_value_options = ''");
    try {
      if (is_xa_) {
        Hold(event);
      } else if (type == kTableMap) {
        OnTableMap(*table, TableMap(event.body()));
      } else {
        OnRows(*table, event, *family);
      }
    } catch (const Error& error) {
      throw error.code() == Code::kData ? Stuck(*table, error.what()) : error;
    }
    return true;
  }

  void Hold(const Event& event) {
    held_bytes_ += event.bytes.size();
    if (held_bytes_ > kMostHeldBytes) throw Error(Code::kData, "an XA transaction has over 16 MB of rows");
    held_.push_back(EncodeBase64(event.bytes));
  }

  void OnTableMap(size_t index, const TableMap& map) {
    Table& table = tables_[index];
    if (!table.types.empty() && table.mapped_columns == map.columns) return;
    Flush(index);
    table.types = map.TypesFor(capture().tables[index].logged);
    table.mapped_columns = map.columns;
  }

  void OnRows(size_t index, const Event& event, uint8_t family) {
    const int operation = event.type() - family;
    const std::vector<LoggedType>& types = tables_[index].types;
    const size_t bitmap_bytes = (types.size() + 7) / 8;
    ByteCursor cursor(event.body());
    cursor.Take(8);  // the table's number, and flags
    if (family == kRowsV2 || family == kCompressedRowsV2) cursor.Take(cursor.Number(2) - 2);
    if (cursor.Packed() != types.size() || types.empty()) ThrowUndecodable();
    for (int image = 0; image < (operation == 1 ? 2 : 1); ++image) {
      const auto* present = reinterpret_cast<const uint8_t*>(cursor.Take(bitmap_bytes).data());
      for (size_t i = 0; i < types.size(); ++i) {
        if (!arrow::bit_util::GetBit(present, i))
          throw Stuck(index, "a row is logged in part", "see that every session has binlog_row_image = FULL");
      }
    }
    const std::string inflated = family >= kCompressedRowsV1 ? Inflate(cursor.rest()) : "";
    const std::string_view images = family >= kCompressedRowsV1 ? inflated : cursor.rest();
    Rows& rows = RowsOf(index, images.size());
    tables_[index].has_had_rows = true;
    RowKind kind = operation == 0 ? RowKind::kInsert : (operation == 1 ? RowKind::kUpdateBefore : RowKind::kDelete);
    for (cursor = ByteCursor(rows.Keep(images)); !cursor.done();) {
      const auto* nulls = reinterpret_cast<const uint8_t*>(cursor.Take(bitmap_bytes).data());
      for (size_t i = 0; i < types.size(); ++i) {
        const Cell cell = arrow::bit_util::GetBit(nulls, i) ? Cell() : types[i].Take(cursor);
        if (rows.places[i] >= 0) rows.cells[rows.places[i]].push_back(cell);
      }
      EndRow(rows, kind);
      if (operation == 1) kind = kind == RowKind::kUpdateBefore ? RowKind::kUpdateAfter : RowKind::kUpdateBefore;
    }
    if (kind == RowKind::kUpdateAfter) ThrowUndecodable();
  }

  BinlogSetup setup_;
  mysql::Position position_;  ///< Before the current transaction.
  bool has_checksums_;
  bool folds_case_;
  std::vector<Table> tables_;
  std::unordered_map<std::string, size_t> by_name_;
  std::optional<Payload> payload_;
  uint64_t event_end_ = 0;
  bool has_ended_ = false;
  bool was_heartbeat_ = false;

  // Of the current transaction.
  Gtid gtid_;
  bool is_in_transaction_ = false;
  bool has_begun_ = false;  ///< It has more than one statement, and ends with an event of its own.
  bool is_xa_ = false;
  std::string xa_name_;
  Strings held_;
  size_t held_bytes_ = 0;
  std::map<uint64_t, std::optional<size_t>> mapped_;  ///< By number, the tables that matter.
  std::set<size_t> touched_;
};

}  // namespace

std::unique_ptr<cdc::Log> MakeBinlog(const cdc::Capture& capture, BinlogSetup setup) {
  return std::make_unique<Binlog>(capture, std::move(setup));
}

}  // namespace culvert::mysql
