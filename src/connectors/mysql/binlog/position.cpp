#include "connectors/mysql/binlog/position.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/formatted.h"
#include "connectors/mysql/binlog/bytes.h"
#include "data/binary_text.h"
#include "data/uuid_text.h"
#include "io/bytes.h"

namespace culvert::mysql {
namespace {

std::string UuidText(const std::array<char, 16>& bytes) {
  std::string text;
  AppendUuid({bytes.data(), bytes.size()}, text);
  return text;
}

}  // namespace

Gtid Gtid::OfMariaDb(uint32_t domain, uint32_t server, uint64_t number) {
  Gtid gtid{.number = number, .mariadb_server = server};
  std::memcpy(gtid.source.data(), &domain, sizeof domain);
  return gtid;
}

std::string Gtid::ToString() const {
  if (mariadb_server) return Formatted("{}-{}-{}", LittleEndian({source.data(), 4}), *mariadb_server, number);
  return Formatted("{}:{}", UuidText(source), number);
}

GtidSet::GtidSet(std::string_view text) {
  for (const auto& item : SplitTrimmed(text, ',')) {
    const auto refuse = [&] {
      return Error(Code::kJob, Formatted("'{}' is not a set of GTIDs that culvert can read", Excerpt(item)),
                   "they look like UUID:1-5:7, or in MariaDB 0-1-5; GTIDs with tags are not supported");
    };
    const auto number = [&](const std::string& digits) {
      const auto value = ToInteger(digits);
      if (!value || *value < 0) throw refuse();
      return static_cast<uint64_t>(*value);
    };
    const Strings parts = SplitTrimmed(item, item.contains(':') ? ':' : '-');
    if (!item.contains(':')) {
      if (parts.size() != 3) throw refuse();
      Add(Gtid::OfMariaDb(number(parts[0]), number(parts[1]), number(parts[2])));
      continue;
    }
    Gtid gtid;
    const std::string uuid = DecodeHex(ReplaceAll(parts[0], "-", "")).value_or("");
    if (uuid.size() != gtid.source.size()) throw refuse();
    std::ranges::copy(uuid, gtid.source.begin());
    for (const auto& range : parts | std::views::drop(1)) {
      const Strings ends = SplitTrimmed(range, '-');
      if (ends.empty() || ends.size() > 2 || number(ends.front()) > number(ends.back())) throw refuse();
      gtid.number = number(ends.back());
      Add(gtid, number(ends.front()));
    }
  }
}

void GtidSet::Add(const Gtid& last, uint64_t first) {
  Numbers& numbers = sources_[last.source];
  auto& ranges = numbers.ranges;
  numbers.mariadb_server = last.mariadb_server;
  if (last.mariadb_server) ranges.clear();
  std::pair joined(first, last.number);
  const auto begin = std::ranges::find_if(ranges, [&](const auto& range) { return range.second + 1 >= first; });
  auto end = begin;
  for (; end != ranges.end() && end->first <= last.number + 1; ++end)
    joined = {std::min(joined.first, end->first), std::max(joined.second, end->second)};
  ranges.insert(ranges.erase(begin, end), joined);
}

bool GtidSet::Numbers::Contains(uint64_t first, uint64_t last) const {
  return std::ranges::any_of(ranges, [&](const auto& range) { return range.first <= first && last <= range.second; });
}

bool GtidSet::Contains(const Gtid& gtid) const {
  const auto found = sources_.find(gtid.source);
  return found != sources_.end() && found->second.Contains(gtid.number, gtid.number);
}

bool GtidSet::Contains(const GtidSet& other) const {
  return std::ranges::all_of(other.sources_, [&](const auto& source) {
    const auto found = sources_.find(source.first);
    return found != sources_.end() && std::ranges::all_of(source.second.ranges, [&](const auto& range) {
             return found->second.Contains(range.first, range.second);
           });
  });
}

std::string GtidSet::ToString() const {
  return Join(sources_, ",", [](const auto& source) {
    const Numbers& numbers = source.second;
    if (numbers.mariadb_server)
      return Gtid{source.first, numbers.ranges.back().second, numbers.mariadb_server}.ToString();
    return UuidText(source.first) + ":" +
           Join(numbers.ranges, ":", [](const auto& range) { return Formatted("{}-{}", range.first, range.second); });
  });
}

std::string GtidSet::Encode() const {
  std::string bytes;
  AppendLittleEndian(sources_.size(), 8, bytes);
  for (const auto& [source, numbers] : sources_) {
    AppendLittleEndian(numbers.ranges.size(), 8, bytes.append(source.data(), source.size()));
    for (const auto& [first, last] : numbers.ranges) {
      AppendLittleEndian(first, 8, bytes);
      AppendLittleEndian(last + 1, 8, bytes);
    }
  }
  return bytes;
}

bool Position::HasReached(const Position& other) const {
  // The files' numbers grow a digit after 999999.
  return std::tuple(file.size(), std::string_view(file), offset) >=
         std::tuple(other.file.size(), std::string_view(other.file), other.offset);
}

std::string Position::ToString() const {
  return by_gtid ? Formatted("GTIDs '{}'", Excerpt(gtids.ToString(), 300)) : Formatted("{}:{}", file, offset);
}

void to_json(Json& json, const Position& position) {
  json = {{"file", position.file},
          {"offset", position.offset},
          {"file_time", position.file_time},
          {"server", position.server},
          {"by_gtid", position.by_gtid},
          {"gtids", position.gtids.ToString()},
          {"not_before", position.not_before_micros},
          {"prepared", position.prepared}};
}

void from_json(const Json& json, Position& position) {
  position = {.file = json.at("file"),
              .offset = json.at("offset"),
              .file_time = json.at("file_time"),
              .server = json.at("server"),
              .by_gtid = json.at("by_gtid"),
              .gtids = GtidSet(json.at("gtids").get<std::string>()),
              .not_before_micros = json.at("not_before"),
              .prepared = json.at("prepared")};
}

}  // namespace culvert::mysql
