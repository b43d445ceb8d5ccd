// Covers: src/connectors/mysql/binlog/[abcjt]*.cpp src/connectors/mysql/binlog/packed_decimal.cpp
// src/connectors/mysql/binlog/statement.cpp src/connectors/mysql/binlog/values.cpp src/connectors/cdc/log.cpp
#include "connectors/mysql/binlog/binlog.h"

#include <cstdlib>
#include <deque>

#include "base/formatted.h"
#include "connectors/mysql/binlog/column_type.h"

namespace culvert::mysql {
namespace {

/// A column's definition, and what a table map has for it.
struct Sample {
  const char* definition;
  uint8_t type;
  std::string metadata;
};

const std::vector<Sample>& Samples() {
  static const std::vector<Sample> samples{{"json", 245, "\x01"},
                                           {"mediumint", 9, ""},
                                           {"year", 13, ""},
                                           {"date", 10, ""},
                                           {"time(5)", 19, "\x05"},
                                           {"datetime(3)", 18, "\x03"},
                                           {"timestamp(6)", 17, "\x06"},
                                           {"decimal(38,11)", 246, "\x26\x0B"},
                                           {"decimal(65,30)", 246, "\x41\x1E"},
                                           {"bit(9)", 16, "\x01\x01"},
                                           {"enum('a','b')", 254, "\xF7\x01"},
                                           {"set('a','b')", 254, "\xF8\x01"},
                                           {"binary(4)", 254, "\xFE\x04"},
                                           {"uuid", 254, "\xFE\x10"},
                                           {"text charset latin1", 252, "\x02"},
                                           {"varchar(300) charset gbk", 15, "\x58\x02"}};
  return samples;
}

class Events final : public Link {
 public:
  void Add(uint8_t type, std::string_view body) {
    std::string& event = events_.emplace_back(19, '\0');
    event[4] = static_cast<char>(type);
    event += body;
    event.shrink_to_fit();
  }

  std::optional<std::string_view> Next() override {
    if (next_ == events_.size()) return std::nullopt;
    return events_[next_++];
  }

  bool has_checksums() const override { return false; }
  Strings Evaluate(const Strings& expressions) override { return expressions; }

 private:
  std::deque<std::string> events_;
  size_t next_ = 0;
};

/// The first byte chooses a column's type, and how the rest is wrapped so that it gets past the outer checks.
std::unique_ptr<Events> EventsOf(const Sample& sample, int wrapping, std::string_view rest) {
  using namespace std::string_literals;
  const std::string number(8, '\0');
  const std::string query = std::string(8, '\0') + "\1\0\0\0\0d\0"s;
  auto events = std::make_unique<Events>();
  events->Add(34, std::string(25, '\0'));
  if (wrapping < 2) {
    events->Add(2, query + (wrapping == 0 ? "alter table t " : "alter table t add x ") + std::string(rest));
    return events;
  }
  events->Add(2, query + "BEGIN");
  events->Add(19, number + "\1d\0\1t\0\2\1"s + static_cast<char>(sample.type) +
                      static_cast<char>(sample.metadata.size()) + sample.metadata + '\0');
  if (wrapping == 2) events->Add(30, number + "\2\0\2\3\0\7"s + std::string(rest));
  while (wrapping == 3 && rest.size() >= 2) {  // each a type, a size and a body
    const std::string_view body = rest.substr(2, static_cast<uint8_t>(rest[1]));
    events->Add(rest[0], body);
    rest.remove_prefix(2 + body.size());
  }
  events->Add(16, {});
  return events;
}

cdc::Capture CaptureOf(const Sample& sample) {
  cdc::Captured table{.status = cdc::Captured::Status::kFollowing,
                      .logged = TableSchema{.id = TableId{"d", "", "t"}, .primary_key = {"id"}},
                      .native = Json::object(),
                      .sources = {"id", "c"}};
  for (const std::string& text : {std::string("id tinyint"), Formatted("c {}", sample.definition)}) {
    Tokens tokens(text, {});
    table.logged.columns.push_back(ParseDefinition(tokens, {.collation = "utf8mb4"}).column);
  }
  return {.tables = {table}, .position = Position{}, .native = Json::object()};
}

}  // namespace
}  // namespace culvert::mysql

/// Any events are refused with an Error, or give valid arrays and a position that can be stored.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace culvert;
  if (size == 0) return -1;
  const mysql::Sample& sample = mysql::Samples()[data[0] % 16];
  const cdc::Capture capture = mysql::CaptureOf(sample);
  const std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1);
  try {
    const auto log = mysql::MakeBinlog(capture, {.link = mysql::EventsOf(sample, data[0] / 16 % 4, rest)});
    while (!log->is_halted()) {
      const auto logged = log->Next(Clock::time_point::max());
      if (logged && !logged->rows.batch.rows->Validate().ok()) std::abort();
    }
    if (Json(cdc::LogSpec{log->Position().value_or(Json()), 0, log->alterations()}).dump().empty()) std::abort();
  } catch (const Error& error) {
    if (error.Describe().empty()) std::abort();
  }
  return 0;
}
