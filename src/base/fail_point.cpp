#include "base/fail_point.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace culvert {

void FailPoint(std::string_view name) {
  static const Strings setting = [] {
    const char* text = std::getenv("CULVERT_FAIL_POINT");
    return SplitTrimmed(text == nullptr ? "" : text, ':');
  }();
  static std::atomic<int64_t> arrivals = 0;
  if (setting.empty() || setting[0] != name) return;
  if (++arrivals != (setting.size() > 1 ? ToInteger(setting[1]).value_or(1) : 1)) return;
  const std::string action = setting.size() > 2 ? setting[2] : "kill";
  if (action == "fault") throw Error(Code::kTransient, "fault injected at " + setting[0]);
  std::raise(action == "pause" ? SIGSTOP : SIGKILL);
}

}  // namespace culvert
