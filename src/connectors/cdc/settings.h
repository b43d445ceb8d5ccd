#pragma once

#include <map>

#include "api/options.h"
#include "connectors/sql/connection.h"

namespace culvert::cdc {

inline constexpr Option kStartMode{
    .key = "startup.mode",
    .fallback = "initial",
    .help =
        "Where a new run starts: with a snapshot (initial; when_needed takes another if the position is lost), or "
        "in the log alone (never is earliest).",
    .aliases = "snapshot.mode",
    .choices = "initial,when_needed,earliest,never,latest,specific,timestamp"};
inline constexpr Option kStopMode{
    .key = "stop.mode",
    .fallback = "never",
    .help = "Stop, keeping the position for the next run, at what is then the log's end (latest) or at a given place.",
    .role = OptionRole::kTuning,
    .choices = "never,latest,specific"};

/// The options that both kinds of database take.
struct Settings {
  enum class Policy { kEvolve, kKeep, kIgnore, kStop };

  sql::Server server;
  sql::ReadStyle style;
  Strings tables;
  Strings excluded_tables;
  std::string table_pattern;
  std::string database_pattern;
  Strings databases;
  Strings schemas;
  Strings key;                          ///< Of every table.
  std::map<std::string, Strings> keys;  ///< By table name.
  std::string start;                    ///< A choice of kStartMode, but for `never`.
  std::string stop;
  Policy policy = Policy::kKeep;
  bool ignores_truncation = false;
  Strings metadata;
  bool soft_deletes = false;
  int64_t split_rows = 0;
  std::map<std::string, std::string> debezium;

  Settings(const sql::Driver& driver, const Options& options);

  static OptionTable Table();
  bool takes_snapshot() const { return start == "initial" || start == "when_needed"; }
};

}  // namespace culvert::cdc
