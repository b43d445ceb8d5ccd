#pragma once

#include <map>
#include <random>

#include "api/options.h"
#include "data/schema.h"

namespace culvert::fake {

/// Makes up values by FakeSource's options, as the text that ParseColumn takes under JSON's rules.
class Generator {
 public:
  static const OptionTable& Table();
  explicit Generator(const Options& options);

  /// The same `random` and `year` give the same value. `length` overrides that of a string, if not 0.
  std::string Value(const arrow::DataType& type, int64_t length, int year, std::mt19937_64& random) const;

 private:
  struct Range {
    std::string min;
    std::string max;
  };

  std::string AsJson(const arrow::DataType& type, int year, std::mt19937_64& random) const;
  std::string Nested(const arrow::DataType& type, int year, std::mt19937_64& random) const;
  std::string Number(const arrow::DataType& type, std::mt19937_64& random) const;
  int64_t Part(const std::string& name, int64_t low, int64_t high, std::mt19937_64& random) const;

  std::map<std::string, int64_t> sizes_;      ///< By option key.
  std::map<std::string, Strings> templates_;  ///< By option key, less `.template`.
  std::map<std::string, Range> ranges_;       ///< By type name.
};

}  // namespace culvert::fake
