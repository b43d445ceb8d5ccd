#pragma once

#include <map>
#include <string>

#include "data/schema.h"

namespace culvert {

/// What happened to one of a source's tables. Its schemas before and after tell the rest.
struct TableChange {
  enum class Rows {
    kStay,
    kTruncated,  ///< They are gone.
    kReread,     ///< All come again, because the log cannot tell what became of them.
    kRequested,  ///< All come again, because the user asked.
  };

  size_t table = 0;
  Rows rows = Rows::kStay;
  std::string reason;                          ///< Why rows do not stay, as a clause.
  std::map<std::string, std::string> renamed;  ///< Old names, by new name.
  std::map<std::string, ArrayPtr> added;       ///< By name, the one value that the rows so far have.
  bool drops_columns = false;                  ///< A target loses the columns that its source lost.
  std::string deleted_flag;                    ///< If not empty, truncated rows stay, with this column true.
};

/// Whether `to` holds every value of `from`, unchanged.
bool Widens(const Column& from, const Column& to);

/// Whether both have the same type, also in their own system's words.
bool HasSameType(const Column& a, const Column& b);

}  // namespace culvert
