#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/options.h"
#include "api/sink.h"
#include "api/source.h"
#include "api/transform.h"

namespace culvert {

/// A kind of source, transform or sink.
template <typename Product>
struct Plugin {
  std::string name;
  Strings aliases;
  std::string summary;
  std::string example;  ///< Options in HOCON; a test checks that they are valid.
  OptionTable options;
  /// Checks what the table cannot, throwing Code::kJob. Does no I/O.
  std::function<std::unique_ptr<Product>(const Options&)> make;

  /// Names match ignoring case, `-` and `_`.
  bool IsCalled(std::string_view text) const {
    const auto plain = [](std::string_view any) { return ReplaceAll(ReplaceAll(Lower(any), "-", ""), "_", ""); };
    return plain(name) == plain(text) || std::ranges::contains(aliases, plain(text), plain);
  }
};

struct Registry {
  std::vector<Plugin<Source>> sources;
  std::vector<Plugin<Transform>> transforms;
  std::vector<Plugin<Sink>> sinks;
};

}  // namespace culvert
