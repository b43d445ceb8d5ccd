#pragma once

#include <string>
#include <vector>

#include "data/cells.h"

namespace culvert::transforms {

/// Reads the times at which rows happened: from timestamps, dates, ISO text, or numbers since 1970.
class EventTimes {
 public:
  /// A number counts units of `unit_micros`. Unless that `is_unit_given`, numbers that look like seconds get a warning.
  EventTimes(std::string field, int64_t unit_micros, bool is_unit_given)
      : field_(std::move(field)), unit_micros_(unit_micros), doubts_unit_(!is_unit_given) {}

  /// Microseconds since 1970. NULL is an error, and so is a time so far off that its window might overflow.
  std::vector<int64_t> Read(const ArrayPtr& column, const ColumnErrors& errors);

 private:
  template <typename Number>
  int64_t FromCount(Number count);
  void Parse(const arrow::Array& column, std::vector<int64_t>& times, const ColumnErrors& errors);

  std::string field_;
  int64_t unit_micros_;
  bool doubts_unit_;
};

}  // namespace culvert::transforms
