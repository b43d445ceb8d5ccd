#pragma once

#include "connectors/cdc/log.h"
#include "connectors/mysql/binlog/position.h"

namespace culvert::mysql {

/// Where events come from.
class Link {
 public:
  virtual ~Link() = default;

  /// Blocks, though an idle server sends heartbeats. The bytes live until the next call. Nothing once a link that does
  /// not wait for more has given all.
  virtual std::optional<std::string_view> Next() = 0;
  /// Whether events end in a checksum until one says otherwise.
  virtual bool has_checksums() const = 0;
  /// The server's values of SQL expressions.
  virtual Strings Evaluate(const Strings& expressions) = 0;
};

struct BinlogSetup {
  std::unique_ptr<Link> link;  ///< Begins at the capture's position.
  std::optional<Position> stop;
  sql::ReadStyle style;
  int64_t most_rows = 0;
};

/// Reads the events of MySQL or MariaDB. One that cannot be decoded, and might change a followed table, is an error.
std::unique_ptr<cdc::Log> MakeBinlog(const cdc::Capture& capture, BinlogSetup setup);

}  // namespace culvert::mysql
