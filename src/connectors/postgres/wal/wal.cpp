#include "connectors/postgres/wal/wal.h"

#include <algorithm>
#include <unordered_map>

#include "base/formatted.h"
#include "base/wall_clock.h"
#include "connectors/postgres/types.h"
#include "connectors/postgres/wal/relation.h"
#include "connectors/postgres/wal/slot.h"
#include "connectors/postgres/wire_cursor.h"
#include "data/calendar.h"

namespace culvert::postgres {
namespace {

using Kind = cdc::Alteration::Kind;

constexpr int64_t kEpochMicros = kEpochDays * kMicrosPerDay;

class Wal final : public cdc::Log {
 public:
  Wal(const RunContext& context, const sql::Server& server, const cdc::Capture& capture, sql::ReadStyle style,
      std::optional<uint64_t> stop)
      : Log(capture, context.max_split_rows),
        cancel_(context.cancel),
        subscription_(capture.native),
        connection_(server.Connect(context)),
        stream_(ForReplication(server.endpoint), context.cancel),
        style_(std::move(style)),
        position_(capture.position),
        stop_(stop) {
    for (const auto& captured : capture.tables) {
      if (captured.status != cdc::Captured::Status::kIdle) by_oid_[captured.native.at("identity")] = tables_.size();
      Table& table = tables_.emplace_back();
      for (const auto& segment : captured.segments) table.marks.push_back(segment.mark.at("lsn"));
    }
    if (const uint64_t confirmed = AwaitSlot(*connection_, subscription_.slot, cancel_); confirmed > position_.lsn) {
      throw cdc::LostPosition(Formatted("the replication slot '{}' is at {}, past the job's position {}",
                                        subscription_.slot, LsnText(confirmed), LsnText(position_.lsn)));
    }
    const std::string scale = connection_->Query("SET row_security = off; SELECT scale(0::money::numeric)")[0][0];
    text_style_ = {capture.native_values, static_cast<int>(ToInteger(scale).value_or(2))};
    // The reader says nothing while a sink holds it up, so it is left to TCP to notice that it has died. No
    // timeout at all would take the server off its fast way, and make it look for a reply after every row.
    stream_.Query(
        "SET wal_sender_timeout = '1d'; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; "
        "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 0");
    stream_.StartStream(Formatted("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                                  Quote(subscription_.slot), LsnText(position_.lsn),
                                  Literal(Quote(subscription_.publication))));
    Tend();
  }

  void Confirm(const Json& position) override {
    confirmed_ = position.at("lsn");
    Report();
  }

  /// A table that is dropped, renamed or no longer published just falls silent.
  void Tend() override {
    if (!silent_.empty()) return;
    std::map<std::string, std::pair<std::string, bool>> now;  // by quoted name, the OID and whether it is published
    for (const auto& row : connection_->Query(Formatted(R"(
        SELECT nspname, relname, c.oid, tablename IS NOT NULL
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
          LEFT JOIN pg_publication_tables ON (pubname, schemaname, tablename) = ({}, nspname, relname)
        WHERE relkind IN ('r', 'p') AND NOT relispartition)",
                                                        Literal(subscription_.publication))))
      now[QuoteTable({"", row[0], row[1]})] = {row[2], row[3] == "t"};
    for (const auto& [oid, table] : by_oid_) {
      const auto found = now.find(QuoteTable(capture().tables[table].logged.id));
      if (found == now.end()) {
        silent_.push_back({table, Kind::kGone, "was dropped or renamed"});
      } else if (found->second.first != std::to_string(oid)) {
        silent_.push_back({table, Kind::kUnknown, "was swapped for another table"});
      } else if (!found->second.second) {
        silent_.push_back({table, Kind::kUnknown, "was taken out of the publication"});
      }
    }
    if (!silent_.empty()) silent_from_ = std::min(EndOfLog(*connection_).lsn, stop_.value_or(UINT64_MAX));
  }

 private:
  struct Table {
    std::vector<uint64_t> marks;
    std::optional<Relation> unchecked;  ///< Came since the last row that was wanted.
  };

  /// One row's values. A large one that an update left alone is not in the log.
  struct Tuple {
    std::vector<Cell> cells;
    std::vector<size_t> unchanged;

    void Read(WireCursor& cursor, size_t columns) {
      if (std::cmp_not_equal(cursor.Number<int16_t>(), columns)) ThrowMalformed();
      cells.resize(columns);
      unchanged.clear();
      for (size_t i = 0; i < columns; ++i) {
        const char form = cursor.Bytes(1)[0];
        if (form != 't' && form != 'n' && form != 'u') ThrowMalformed();
        cells[i] = form == 't' ? cursor.Value() : Cell();
        if (form == 'u') unchanged.push_back(i);
      }
    }
  };

  bool Step(Clock::time_point deadline) override {
    const std::optional<std::string_view> message = stream_.ReceiveMessage(deadline);
    if (!message) return false;
    WireCursor cursor(*message);
    if (cursor.Bytes(1) == "k") {
      const auto sent = cursor.Number<uint64_t>();
      if (commit_lsn_ == 0) CaughtUp();
      if (commit_lsn_ == 0) AdvanceTo(sent);
      Report();
    } else {
      constexpr size_t kHeaderBytes = 25;
      cursor.Bytes(kHeaderBytes - 1);
      Handle(message->substr(kHeaderBytes));
    }
    return true;
  }

  /// A table may change inside a transaction; only then does a position lie there.
  bool CanRest() const override { return commit_lsn_ == 0 || !alterations().empty(); }
  Json Where() const override { return position_; }
  bool IsAtStop() const override { return stop_ && position_.lsn >= *stop_; }
  std::string Describe() const override { return LsnText(std::max(commit_lsn_, position_.lsn)); }

  size_t MarksPassed(size_t table) const override {
    const auto& marks = tables_[table].marks;
    return std::ranges::upper_bound(marks, std::max(commit_lsn_, position_.lsn)) - marks.begin();
  }

  ArrayPtr Decode(size_t /*table*/, const Rows& rows, size_t column, const ColumnErrors& errors) override {
    return ParseServerText(rows.read.columns[column], rows.cells[column], text_style_, errors);
  }

  void Report() {
    std::array<char, 34> status{'r'};
    char* at = PutBigEndian(confirmed_, PutBigEndian(position_.lsn, status.data() + 1));
    PutBigEndian(MicrosSince1970() - kEpochMicros, PutBigEndian(confirmed_, at));
    stream_.SendMessage({status.data(), status.size()});
  }

  void AdvanceTo(uint64_t lsn) {
    position_.lsn = std::max(position_.lsn, lsn);
    if (position_.lsn < silent_from_) return;
    for (auto& alteration : std::exchange(silent_, {})) Alter(std::move(alteration));
  }

  void Handle(std::string_view message) {
    WireCursor cursor(message);
    const char type = cursor.Bytes(1)[0];
    if (type == 'B') {
      const auto commit_lsn = cursor.Number<uint64_t>();
      if (stop_ && commit_lsn >= *stop_) return AdvanceTo(commit_lsn);
      commit_lsn_ = commit_lsn;
      BeginTransaction(cursor.Number<int64_t>() + kEpochMicros);
      xid_ = cursor.Number<uint32_t>();
      changes_ = 0;
    } else if (type == 'C') {
      cursor.Bytes(9);  // flags, and where the commit begins
      commit_lsn_ = 0;
      AdvanceTo(cursor.Number<uint64_t>());
    } else if (type == 'R') {
      OnRelation(cursor);
    } else if (std::string_view("IUDT").contains(type)) {
      if (++changes_ <= position_.changes_done && commit_lsn_ == position_.within) return;
      const bool is_done = type == 'T' ? OnTruncate(cursor) : OnRow(type, message.substr(1));
      if (alterations().empty()) return;
      position_.within = commit_lsn_;
      position_.changes_done = changes_ - (is_done ? 0 : 1);
    } else if (type != 'O' && type != 'Y') {  // the names of an origin and of a type
      throw Error(Code::kFailed,
                  Formatted("cannot decode a message of type '{}' at {}", Excerpt({&type, 1}), Describe()));
    }
  }

  void OnRelation(WireCursor& cursor) {
    const auto found = by_oid_.find(cursor.Number<uint32_t>());
    if (found == by_oid_.end()) return;
    cursor.Text();
    cursor.Text();
    Relation& relation = tables_[found->second].unchecked.emplace(Relation{cursor.Bytes(1)[0]});
    for (int left = cursor.Number<int16_t>(); left > 0; --left) {
      const bool is_in_key = (cursor.Bytes(1)[0] & 1) != 0;
      relation.attributes.push_back({std::string(cursor.Text()), cursor.Number<uint32_t>(), cursor.Number<int32_t>()});
      if (is_in_key) relation.key.push_back(relation.attributes.back().name);
    }
  }

  bool OnTruncate(WireCursor& cursor) {
    const auto count = cursor.Number<int32_t>();
    cursor.Bytes(1);  // options
    AwaitVisibility();
    for (int32_t i = 0; i < count; ++i) {
      const auto found = by_oid_.find(cursor.Number<uint32_t>());
      if (found == by_oid_.end()) continue;
      Alter({.table = found->second,
             .kind = Kind::kTruncated,
             .native = NotesAfterTruncation(*connection_, capture().tables[found->second])});
    }
    return true;
  }

  /// Returns whether the table is as it is known.
  bool CheckRelation(size_t table, const Relation& relation) {
    AwaitVisibility();  // it may have altered the table itself
    const cdc::Captured& captured = capture().tables[table];
    if (auto alteration = Compare(*connection_, captured, relation, style_, text_style_)) {
      alteration->table = table;
      Alter(std::move(*alteration));
      return false;
    }
    if (relation.identity == 'f' ||
        (capture().key_is_enough && std::ranges::is_permutation(relation.key, captured.logged.primary_key)))
      return true;
    throw Stuck(table, "its key or its replica identity has changed");
  }

  /// Returns false if the row must be read again after a revision.
  bool OnRow(char type, std::string_view body) {
    const auto found = by_oid_.find(WireCursor(body).Number<uint32_t>());
    if (found == by_oid_.end() || !Wants(found->second)) return true;
    const size_t table = found->second;
    if (const auto relation = std::exchange(tables_[table].unchecked, {}); relation && !CheckRelation(table, *relation))
      return false;
    Rows& rows = RowsOf(table, body.size());
    WireCursor cursor(rows.Keep(body.substr(sizeof(uint32_t))));
    const bool has_old = cursor.Bytes(1) != "N";
    if (has_old) {
      old_.Read(cursor, rows.places.size());
      Add(rows, old_, type == 'D' ? RowKind::kDelete : RowKind::kUpdateBefore);
      if (type == 'D') return true;
      cursor.Bytes(1);
    }
    new_.Read(cursor, rows.places.size());
    std::erase_if(new_.unchanged, [&](size_t i) {
      if (has_old) new_.cells[i] = old_.cells[i];
      return !IsNull(new_.cells[i]) || rows.places[i] < 0;
    });
    if (new_.unchanged.empty() || LookUpUnchanged(table, rows))
      Add(rows, new_, type == 'I' ? RowKind::kInsert : RowKind::kUpdateAfter);
    return true;
  }

  void Add(Rows& rows, const Tuple& tuple, RowKind kind) {
    for (size_t i = 0; i < tuple.cells.size(); ++i) {
      if (rows.places[i] >= 0) rows.cells[rows.places[i]].push_back(tuple.cells[i]);
    }
    EndRow(rows, kind);
  }

  /// Takes the missing values from the table as it is now. If they have changed since, or the row is gone, a later
  /// change says so too, and a sink that stores by key ends right. Returns whether the row is there.
  bool LookUpUnchanged(size_t table, Rows& rows) {
    const TableSchema& logged = capture().tables[table].logged;
    if (!capture().key_is_enough)
      throw Stuck(table, "an update lacks a large value", "set REPLICA IDENTITY FULL on all its partitions");
    AwaitVisibility();
    const std::string values = Join(
        new_.unchanged, ", ", [&](size_t i) { return Formatted("{0} IS NULL, {0}", Quote(logged.columns[i].name)); });
    const std::string key = Join(logged.primary_key, " AND ", [&](const std::string& name) {
      return Quote(name) + " = " + Literal(new_.cells[logged.IndexOf(name)]);
    });
    std::vector<Strings> found;
    try {
      found = connection_->Query(Formatted("SELECT {} FROM {} WHERE {}", values, QuoteTable(logged.id), key));
    } catch (const Error& error) {
      if (error.code() != Code::kJob) throw;
      Alter({table, Kind::kUnknown, "was altered before a value that the log lacks could be read"});
    }
    for (size_t i = 0; !found.empty() && i < new_.unchanged.size(); ++i) {
      if (found[0][2 * i] == "t") continue;
      RowsOf(table, found[0][2 * i + 1].size());
      new_.cells[new_.unchanged[i]] = rows.Keep(found[0][2 * i + 1]);
    }
    return !found.empty();
  }

  /// A transaction may be sent before others can see it, as while it waits for a standby. It holds its lock until then.
  void AwaitVisibility() {
    const Clock::time_point deadline = Clock::now() + std::chrono::minutes(1);
    while (
        visible_lsn_ != commit_lsn_ &&
        !connection_->Query(Formatted("SELECT 1 FROM pg_locks WHERE transactionid = '{}' AND granted", xid_)).empty()) {
      if (Clock::now() > deadline || !SleepUntil(Clock::now() + Milliseconds(5), cancel_))
        throw Error(Code::kTransient,
                    Formatted("the transaction at {} is logged but does not become visible", Describe()));
    }
    visible_lsn_ = commit_lsn_;
  }

  std::stop_token cancel_;
  Subscription subscription_;
  std::unique_ptr<sql::Connection> connection_;
  Client stream_;
  sql::ReadStyle style_;
  TextStyle text_style_;
  WalPosition position_;
  std::optional<uint64_t> stop_;
  uint64_t confirmed_ = 0;
  std::vector<Table> tables_;
  std::unordered_map<uint32_t, size_t> by_oid_;
  std::vector<cdc::Alteration> silent_;  ///< Hold from `silent_from_` on.
  uint64_t silent_from_ = 0;
  uint64_t visible_lsn_ = 0;

  // Of the current transaction.
  uint64_t commit_lsn_ = 0;  ///< 0 between two.
  uint32_t xid_ = 0;
  int64_t changes_ = 0;
  Tuple old_;
  Tuple new_;
};

}  // namespace

std::unique_ptr<cdc::Log> OpenWal(const RunContext& context, const sql::Server& server, const cdc::Capture& capture,
                                  const sql::ReadStyle& style, std::optional<uint64_t> stop) {
  return std::make_unique<Wal>(context, server, capture, style, stop);
}

}  // namespace culvert::postgres
