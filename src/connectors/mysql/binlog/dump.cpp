#include "connectors/mysql/binlog/dump.h"

#include "base/formatted.h"
#include "io/bytes.h"

namespace culvert::mysql {
namespace {

/// A read cannot be given a deadline, so the heartbeats are what lets the reader get on with other things.
constexpr int64_t kHeartbeatNanos = 50'000'000;
constexpr unsigned kSilentSeconds = 60;
constexpr unsigned kFatalErrorReadingLog = 1236;

class DumpLink final : public Link {
 public:
  DumpLink(const sql::Endpoint& endpoint, const std::stop_token& cancel, const Position& from, uint32_t server_id)
      : endpoint_(endpoint),
        cancel_(cancel),
        client_(endpoint, cancel, kSilentSeconds),
        from_(from.ToString()),
        waits_(server_id != 0) {
    client_.Query(Formatted(
        "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, "
        "@master_heartbeat_period = {0}, @source_heartbeat_period = {0}, @mariadb_slave_capability = 4",
        kHeartbeatNanos));
    has_checksums_ = client_.Query("SELECT @master_binlog_checksum")[0][0] != "NONE";
    Request(from, server_id);
    first_ = Receive();  // or else the refusal
  }

  DumpLink(const DumpLink&) = delete;
  DumpLink& operator=(const DumpLink&) = delete;
  ~DumpLink() override { client_.Abandon(); }

  std::optional<std::string_view> Next() override { return std::exchange(is_at_first_, false) ? first_ : Receive(); }
  bool has_checksums() const override { return has_checksums_; }

  Strings Evaluate(const Strings& expressions) override {
    constexpr size_t kQueryBytes = 32 << 10;
    Strings values;
    std::string list;
    for (const auto& expression : expressions) {
      list.append(list.empty() ? "SELECT " : ", ").append(expression) += " AS v";
      if (list.size() < kQueryBytes && &expression != &expressions.back()) continue;
      if (!helper_) helper_.emplace(endpoint_, cancel_);
      values.append_range(helper_->Query(std::exchange(list, {})).at(0));
    }
    return values;
  }

 private:
  void Request(const Position& from, uint32_t server_id) {
    constexpr auto kDumpByGtid = static_cast<enum_server_command>(30);
    constexpr uint64_t kFirstOffset = 4;
    const uint64_t flags = waits_ ? 0 : 1;
    const bool sends_gtids = from.by_gtid && !client_.is_mariadb();
    std::string request;
    if (sends_gtids) {
      const std::string gtids = from.gtids.Encode();
      for (const auto& [number, size] :
           {std::pair<uint64_t, size_t>{flags, 2}, {server_id, 4}, {0, 4}, {kFirstOffset, 8}, {gtids.size(), 4}})
        AppendLittleEndian(number, size, request);
      request += gtids;
    } else {
      if (from.by_gtid)
        client_.Query("SET @slave_gtid_strict_mode = 1, @slave_connect_state = " + Literal(from.gtids.ToString()));
      for (const auto& [number, size] :
           {std::pair<uint64_t, size_t>{from.by_gtid ? kFirstOffset : from.offset, 4}, {flags, 2}, {server_id, 4}})
        AppendLittleEndian(number, size, request);
      if (!from.by_gtid) request += from.file;
    }
    MYSQL* handle = client_.handle();
    if (handle->methods->db_command(handle, sends_gtids ? kDumpByGtid : COM_BINLOG_DUMP, request.data(), request.size(),
                                    /*skip_check=*/1, nullptr) != 0)
      throw client_.Failure();
  }

  std::optional<std::string_view> Receive() {
    const unsigned long size = mysql_net_read_packet(client_.handle());
    if (size == static_cast<unsigned long>(-1) || size == static_cast<unsigned>(-1)) Fail();
    const auto* packet = reinterpret_cast<const char*>(client_.handle()->net.read_pos);
    if (packet[0] == 0) return std::string_view(packet + 1, size - 1);
    if (!waits_) return std::nullopt;
    throw Error(Code::kTransient, Formatted("MySQL at {} has stopped sending its binlog", endpoint_.Address()));
  }

  [[noreturn]] void Fail() const {
    const std::string message = mysql_error(client_.handle());
    if (message.contains("same server_uuid/server_id")) {
      throw Error(Code::kFailed, "another reader of the binlog has taken this one's server id",
                  "give each job a server-id of its own, or leave the option out");
    }
    if (mysql_errno(client_.handle()) != kFatalErrorReadingLog) throw client_.Failure();
    if (message.contains("purged") || message.contains("Could not find first log file"))
      throw cdc::LostPosition(Formatted("MySQL at {} has purged its binlog after {}", endpoint_.Address(), from_));
    throw Error(Code::kFailed,
                Formatted("MySQL at {} cannot send its binlog from {}: {}", endpoint_.Address(), from_, message),
                "if it is the right server, copy all tables again with --resnapshot '*'");
  }

  sql::Endpoint endpoint_;
  std::stop_token cancel_;
  Client client_;
  std::optional<Client> helper_;
  std::string from_;
  bool waits_;
  bool has_checksums_ = false;
  std::optional<std::string_view> first_;
  bool is_at_first_ = true;
};

}  // namespace

Strings LogStatus(Client& client) {
  constexpr unsigned long kFirstWithNewWords = 8'02'00;
  const bool has_new_words = !client.is_mariadb() && client.version() >= kFirstWithNewWords;
  const auto rows = client.Query(has_new_words ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
  if (rows.empty()) throw Error(Code::kFailed, "the server keeps no binlog", "start it with --log-bin");
  return rows[0];
}

Position EndOfLog(Client& client) {
  const Strings status = LogStatus(client);
  Position end{.file = status[0], .offset = static_cast<uint64_t>(ToInteger(status[1]).value_or(0))};
  const Strings server =
      client.Query(client.is_mariadb() ? "SELECT '', 'ON', @@gtid_binlog_pos"
                                       : "SELECT @@server_uuid, @@gtid_mode, @@global.gtid_executed")[0];
  end.server = server[0];
  end.by_gtid = server[1] == "ON";
  if (end.by_gtid) end.gtids = GtidSet(server[2]);
  return end;
}

void CheckHas(Client& client, const Position& position, const std::string& address) {
  // A transaction is sent a moment before it counts as executed, and a replica that is being promoted catches up.
  constexpr int kTries = 30;
  for (int tries = 0; tries < kTries; ++tries) {
    const Position end = EndOfLog(client);
    if (position.by_gtid ? end.by_gtid && end.gtids.Contains(position.gtids)
                         : end.server == position.server && end.HasReached(position))
      return;
    SleepUntil(Clock::now() + Milliseconds(100), {});
  }
  throw Error(Code::kFailed,
              Formatted("MySQL at {} lacks the job's position, {}: it is another server, or has lost transactions",
                        address, position.ToString()),
              "point the job at a server that has it, or copy all tables again with --resnapshot '*'");
}

std::unique_ptr<Link> Dump(const sql::Endpoint& endpoint, const std::stop_token& cancel, const Position& from,
                           uint32_t server_id) {
  return std::make_unique<DumpLink>(endpoint, cancel, from, server_id);
}

}  // namespace culvert::mysql
