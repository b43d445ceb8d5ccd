// Following a table's files: new ones, and what is added to those that grow.
#pragma once

#include "connectors/file/table_reader.h"

namespace culvert::file {

struct FollowSettings {
  Milliseconds interval{};
  Milliseconds settle{};        ///< How long a file that can only be read whole must stay as it is.
  Milliseconds finish_after{};  ///< The same for a last line that has no end; 0 for never.
};

/// A split of new lines holds their bytes, since the file may be renamed or cut before a reader gets to it.
std::unique_ptr<Enumerator> MakeFollower(const RunContext& context, const std::vector<FileSet>& sets,
                                         const SourceCatalog& catalog, const FollowSettings& settings,
                                         const Json& position);

void StartFollowedSplit(const Json& spec, TableReader& reader);

}  // namespace culvert::file
