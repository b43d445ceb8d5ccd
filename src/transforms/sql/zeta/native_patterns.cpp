#include <algorithm>
#include <format>

#include "data/java_regex.h"
#include "transforms/sql/zeta/natives.h"

namespace culvert::zeta {
namespace {

JavaRegex& RegexOf(std::string_view pattern, std::string_view flags = {}) {
  thread_local std::string key;
  key.assign(flags).append(1, '\0').append(pattern);
  return Remembered(key, [&] { return JavaRegex(pattern, flags); });
}

void Replace(Call& call) {
  JavaRegex& regex = RegexOf(call.Text(1), call.Text(3));
  thread_local std::string result;
  result.clear();
  regex.Replace(call.Text(0), regex.ParseReplacement(call.Text(2)), /*first_only=*/false, result);
  call.GiveText(result);
}

void Substring(Call& call) {
  JavaRegex& regex = RegexOf(call.Text(1), call.Text(4));
  if (call.Integer(2, 1) < 1) throw Error(Code::kData, "REGEXP_SUBSTR counts its position from 1");
  bool found = regex.Find(call.Text(0), SkipUnits(call.Text(0), call.Integer(2, 1) - 1));
  for (int64_t nth = 1; found && nth < call.Integer(3, 1); ++nth) found = regex.FindNext();
  const Cell group = found ? regex.Group(call.Integer(5)) : Cell{};
  if (!IsNull(group)) call.GiveText(group);
}

void Split(Call& call) {
  thread_local std::vector<Cell> parts;
  parts.clear();
  RegexOf(call.Text(1)).Split(call.Text(0), std::max<int64_t>(call.Integer(2), 0), parts);
  call.GiveTexts(parts);
}

}  // namespace

std::vector<Native> PatternNatives() {
  return {{"regexp_like", "ssS", 'b',
           [](Call& call) { call.GiveTruth(RegexOf(call.Text(1), call.Text(2)).Find(call.Text(0))); }},
          {"regexp_replace", "sssS", 's', Replace},
          {"regexp_substr", "ssIISI", 's', Substring},
          {"split_into", "ssI", 'a', Split}};
}

}  // namespace culvert::zeta
