#include "transforms/window/event_times.h"

#include <limits>

#include "base/config_node.h"
#include "base/log.h"
#include "data/calendar.h"
#include "data/cast.h"
#include "data/format_column.h"
#include "data/parse_column.h"

namespace culvert::transforms {
namespace {

constexpr int64_t kFarthestTime = 200'000 * 365 * kMicrosPerDay;

}  // namespace

template <typename Number>
int64_t EventTimes::FromCount(Number count) {
  if (count > 1e9 && count < 4e9 && std::exchange(doubts_unit_, false))
    LogWarning("'{}' looks like seconds, and is read as milliseconds; time_unit says which it is", field_);
  const int64_t farthest = kFarthestTime / unit_micros_;
  const bool is_near = count > -farthest && count < farthest;
  return is_near ? static_cast<int64_t>(count * unit_micros_) : std::numeric_limits<int64_t>::max();
}

void EventTimes::Parse(const arrow::Array& column, std::vector<int64_t>& times, const ColumnErrors& errors) {
  TextColumn text = FormatText(column);
  for (size_t row = 0; row < times.size(); ++row) {
    Cell& cell = text.cells[row];
    if (cell.size() > 2 && cell.starts_with('"')) cell = cell.substr(1, cell.size() - 2);  // in a column of JSON
    if (IsJsonNumber(cell)) times[row] = FromCount(std::strtold(std::string(std::exchange(cell, {})).c_str(), nullptr));
  }
  const ArrayPtr parsed = ParseColumn({.type = InstantType()}, text.cells, {}, errors);
  for (size_t row = 0; row < times.size(); ++row) {
    if (parsed->IsValid(row)) times[row] = As<arrow::TimestampArray>(*parsed).Value(row);
  }
}

std::vector<int64_t> EventTimes::Read(const ArrayPtr& column, const ColumnErrors& errors) {
  std::vector<int64_t> times(column->length());
  const bool is_count = arrow::is_integer(column->type_id());
  if (column->type_id() == arrow::Type::TIMESTAMP || is_count) {
    const ArrayPtr values = is_count ? CastColumn(column, {.type = arrow::int64()}, errors) : column;
    const int64_t divisor = !is_count && FractionDigits(*column->type()) == 9 ? 1000 : 1;
    for (size_t row = 0; row < times.size(); ++row) {
      const int64_t value = values->data()->GetValues<int64_t>(1)[row];
      times[row] = is_count ? FromCount(value) : FloorDivide(value, divisor);
    }
  } else {
    Parse(*column, times, errors);
  }
  for (size_t row = 0; row < times.size(); ++row) {
    if (column->IsNull(row)) {
      errors.Add(row, {}, "is NULL, so the row is in no window");
    } else if (times[row] > kFarthestTime || times[row] < -kFarthestTime) {
      errors.Add(row, FormatText(*column->Slice(row, 1)).cells[0], "is too far from 1970");
    }
  }
  return times;
}

}  // namespace culvert::transforms
