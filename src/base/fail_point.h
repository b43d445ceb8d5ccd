#pragma once

#include <string_view>

namespace culvert {

/// A named place where tests make the process fail. With `CULVERT_FAIL_POINT=NAME[:N[:ACTION]]` in the environment,
/// the Nth arrival (default 1) at NAME does ACTION: `kill` (SIGKILL, the default), `fault` (a passing error) or
/// `pause` (SIGSTOP, until the test sends SIGCONT).
void FailPoint(std::string_view name);

}  // namespace culvert
