#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"

namespace culvert::mysql {

struct Gtid {
  std::array<char, 16> source{};  ///< MySQL's server UUID, or MariaDB's domain.
  uint64_t number = 0;            ///< 0 for a transaction that has no GTID.
  std::optional<uint32_t> mariadb_server;

  static Gtid OfMariaDb(uint32_t domain, uint32_t server, uint64_t number);
  std::string ToString() const;
};

/// MySQL's set of GTIDs, or MariaDB's last GTID of each domain, which stands for all before it.
class GtidSet {
 public:
  GtidSet() = default;
  /// Takes either server's text. Throws Code::kJob.
  explicit GtidSet(std::string_view text);

  void Add(const Gtid& gtid) { Add(gtid, gtid.mariadb_server ? 1 : gtid.number); }
  bool Contains(const Gtid& gtid) const;
  bool Contains(const GtidSet& other) const;
  std::string ToString() const;
  /// As COM_BINLOG_DUMP_GTID takes it.
  std::string Encode() const;

 private:
  struct Numbers {
    std::vector<std::pair<uint64_t, uint64_t>> ranges;  ///< First and last; ascending, with gaps between.
    std::optional<uint32_t> mariadb_server;

    bool Contains(uint64_t first, uint64_t last) const;
  };

  void Add(const Gtid& last, uint64_t first);

  std::map<std::array<char, 16>, Numbers> sources_;
};

/// A place between two transactions.
struct Position {
  std::string file;
  uint64_t offset = 0;
  uint64_t file_time = 0;  ///< When the file was begun, if known; tells it from a later one of the same name.
  std::string server;      ///< The UUID of the server that has the file.
  bool by_gtid = false;    ///< `gtids` says where it is, on any server.
  GtidSet gtids;
  int64_t not_before_micros = 0;  ///< Transactions are passed over until the first that is this late.
  /// By XA transaction that awaits its outcome, its events for followed tables in base64.
  std::map<std::string, Strings> prepared;

  /// Whether its file and offset are the other's or later.
  bool HasReached(const Position& other) const;
  std::string ToString() const;
};

void to_json(Json& json, const Position& position);
void from_json(const Json& json, Position& position);

}  // namespace culvert::mysql
