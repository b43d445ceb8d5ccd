#pragma once

#include <string>

#include "job/job_spec.h"

namespace culvert {

/// The arguments of `culvert copy` that say what to copy.
struct CopyRequest {
  std::string from;
  std::string to;
  Strings tables;
  Strings excluded_tables;
  std::string query;
  std::string to_table;
  std::string key;
  Strings renames;  ///< OLD=NEW
  Strings excluded_columns;
  Strings from_options;  ///< K=V
  Strings to_options;
  std::string format;
  std::string mode = "create";
  bool allow_empty = false;
  bool follow = false;
  std::string on_schema_change;
};

/// The job file, in Mole's layout, that does the same. References to variables stay as they were written.
ConfigNode CopyToJobFile(const CopyRequest& request);

JobSpec CopyToJob(const CopyRequest& request, Diagnostics& diagnostics);

}  // namespace culvert
