// The columns of several files, as those of one table.
#pragma once

#include "formats/format.h"

namespace culvert {

/// Adds a file's columns to `table`, which has those of earlier files. They are matched by name, and each takes a type
/// that holds its values in all of them.
void UniteColumns(const TableSchema& present, TableSchema& table);

/// For a layout that is final: throws if a file has a column that it lacks, unless its columns were declared.
void RefuseNewColumns(const Strings& names, const FileLayout& layout);

}  // namespace culvert
