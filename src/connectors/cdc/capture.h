// What a run that follows a database knows of it. All of this is stored with the run.
#pragma once

#include <map>

#include "api/source.h"
#include "connectors/sql/connection.h"

namespace culvert::cdc {

/// Keys of a table that were copied as they were at one place in the log. Only later changes to them are read.
struct Segment {
  Json mark;
  Strings last_key;  ///< Literals; empty in the last segment. It begins after the one before it.
};

/// A table as it is at the run's position in the log, or at its mark if that comes later.
struct Captured {
  enum class Status {
    kCopying,
    kFollowing,
    kIdle,  ///< Dropped, or no longer in the job.
  };

  Status status = Status::kCopying;
  TableSchema logged;  ///< The columns that the log has; its primary key is what tells rows apart.
  Json native;         ///< The dialect's own notes.
  Strings sources;     ///< For each column that the source gives, metadata aside, the logged one; empty for NULL.
  std::vector<Segment> segments;
  Strings copied_up_to;   ///< While copying, literals of the last key that a checkpoint holds.
  bool has_index = true;  ///< On its key.
  int64_t rows = 0;       ///< Estimated, like the next.
  int64_t bytes = 0;

  /// `logged` with only the columns in `sources`.
  TableSchema ColumnsToRead() const;
};

/// SourceCatalog::details.
struct Capture {
  std::vector<Captured> tables;
  Json position;        ///< In the log, in the dialect's form; null before the first revision.
  int64_t version = 0;  ///< Of the last row read from the log.
  Json native;
  bool is_new = true;  ///< No epoch has ended yet.
  /// Chunks are read as they are, and the log is replayed over them from a mark before the first. That is the only way
  /// to mend rows that a sink stored and no checkpoint holds. Otherwise each chunk is exactly as at its segment's mark.
  bool replays = false;
  bool key_is_enough = false;  ///< See Wishes.
  bool native_values = false;
  Strings excluded_columns;

  /// The tables that are being copied, one that is half done first.
  std::vector<size_t> CopyOrder() const;
};

/// What the log has told of a table, beside rows.
struct Alteration {
  enum class Kind {
    kColumns,
    kTruncated,
    kGone,
    kUnknown,  ///< Its rows may have changed in ways that the log does not show.
  };

  size_t table = 0;
  Kind kind = Kind::kColumns;
  std::string reason;                        ///< A clause that follows the table's name.
  Json native;                               ///< If not null, replaces the table's.
  TableSchema logged;                        ///< This and the rest are for kColumns.
  Strings origins;                           ///< For each of its columns, the name that it had; empty if it is new.
  std::map<std::string, std::string> fills;  ///< By new column, the text of its value in old rows, unless NULL.
  bool are_fills_known = true;
};

/// The `spec` of the log's split.
struct LogSpec {
  Json position;
  int64_t version = 0;
  std::vector<Alteration> alterations;  ///< Lie before `position`, and have not been followed yet.
  bool is_lost = false;                 ///< The server no longer has `position`, and all is to be copied again.
};

/// Whether both have the same columns and key, and are not known to be different tables.
bool IsUnaltered(const Captured& a, const Captured& b);

NLOHMANN_JSON_SERIALIZE_ENUM(Captured::Status, {{Captured::Status::kCopying, "copying"},
                                                {Captured::Status::kFollowing, "following"},
                                                {Captured::Status::kIdle, "idle"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Alteration::Kind, {{Alteration::Kind::kColumns, "columns"},
                                                {Alteration::Kind::kTruncated, "truncated"},
                                                {Alteration::Kind::kGone, "gone"},
                                                {Alteration::Kind::kUnknown, "unknown"}})
void to_json(Json& json, const Capture& capture);
void from_json(const Json& json, Capture& capture);
void to_json(Json& json, const LogSpec& spec);
void from_json(const Json& json, LogSpec& spec);

}  // namespace culvert::cdc
