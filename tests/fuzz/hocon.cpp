// Covers: src/job/hocon*.cpp src/base/config_node.cpp src/base/text.cpp
#include "job/hocon.h"

#include <cstdlib>

/// Any text is refused with an Error, or gives a tree whose JSON parses to the same tree.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (text.contains("include") || !culvert::IsUtf8(text)) return -1;
  const auto parse = [](std::string_view source) {
    culvert::Diagnostics diagnostics;
    return culvert::ParseHocon(source, "job.conf", {{"v", "[a,b]"}}, /*unique_keys=*/false, diagnostics).ToJson();
  };
  std::string json;
  try {
    json = parse(text);
    if (parse(json) != json) std::abort();
  } catch (const culvert::Error& error) {
    if (error.where().line == 0) std::abort();
  }
  return 0;
}
