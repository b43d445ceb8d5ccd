#pragma once

#include "api/options.h"

namespace culvert::mongodb {

struct Endpoint {
  std::string uri;
  std::string hosts;
  std::string database;  ///< In a sink it may hold placeholders.
  int64_t timeout_ms = 0;
  bool is_seatunnel = false;

  static OptionTable Table();
  static Endpoint From(const Options& options);
};

}  // namespace culvert::mongodb
