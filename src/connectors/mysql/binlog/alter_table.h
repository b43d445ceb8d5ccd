#pragma once

#include "connectors/cdc/capture.h"
#include "connectors/mysql/binlog/column_type.h"

namespace culvert::mysql {

/// What the clauses of an ALTER TABLE do to the table's rows and columns, if anything. Throws Code::kData if that
/// cannot be followed.
std::optional<cdc::Alteration> ApplyClauses(Tokens& clauses, const cdc::Captured& table, SqlMode mode,
                                            const sql::ReadStyle& style);

}  // namespace culvert::mysql
