#pragma once

#include "connectors/cdc/capture.h"
#include "connectors/cdc/settings.h"

namespace culvert::cdc {

/// Gives a table the columns that an alteration of kind kColumns tells of, and makes of its `output` what the policy
/// says. Returns what sinks must do. Throws if the job must stop; the alteration then stays in its checkpoint.
TableChange FollowColumns(const Settings& settings, const Capture& capture, const Alteration& alteration,
                          Captured& table, TableSchema& output);

/// The same for a table that has been described anew, since all of its rows are to be copied. `old` is as it was.
TableChange AdoptColumns(const Settings& settings, const Captured& old, bool is_requested, Captured& table,
                         TableSchema& output);

}  // namespace culvert::cdc
