#include "data/calendar.h"

#include <chrono>

namespace culvert {
namespace {

constexpr int64_t kYearsPerCycle = 400;
constexpr int64_t kDaysPerCycle = 146'097;

std::chrono::year_month_day InFirstCycle(const CivilDate& date) {
  return std::chrono::year(static_cast<int>(FloorRemainder(date.year, kYearsPerCycle))) / date.month / date.day;
}

}  // namespace

bool CivilDate::IsValid() const { return InFirstCycle(*this).ok(); }

int64_t CivilDate::ToDays() const {
  return std::chrono::sys_days(InFirstCycle(*this)).time_since_epoch().count() +
         FloorDivide(year, kYearsPerCycle) * kDaysPerCycle;
}

CivilDate CivilDate::FromDays(int64_t days) {
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(FloorRemainder(days, kDaysPerCycle)))};
  return {static_cast<int>(date.year()) + FloorDivide(days, kDaysPerCycle) * kYearsPerCycle,
          static_cast<int>(static_cast<unsigned>(date.month())), static_cast<int>(static_cast<unsigned>(date.day()))};
}

}  // namespace culvert
