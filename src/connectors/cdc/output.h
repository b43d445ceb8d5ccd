#pragma once

#include "connectors/cdc/log.h"
#include "connectors/cdc/settings.h"

namespace culvert::cdc {

/// The table that the source gives for these columns and key: with the metadata columns, and NULL allowed outside the
/// key, since a log need not tell when a column begins to allow it.
TableSchema OutputOf(const Settings& settings, TableSchema data);

/// The name of the column that marks deleted rows.
inline constexpr const char* kDeletedFlag = "_deleted";

/// Turns rows with the table's ColumnsToRead into rows of `output`. Rows of a snapshot have no stamps and all get
/// `version`; those of the log count on from it.
CheckedBatch ToOutput(const Settings& settings, const Captured& table, const TableSchema& output, CheckedBatch read,
                      const std::vector<Stamp>& stamps, int64_t version);

}  // namespace culvert::cdc
