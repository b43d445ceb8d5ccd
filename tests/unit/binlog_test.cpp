#include "connectors/mysql/binlog/binlog.h"

#include <gtest/gtest.h>

namespace culvert::mysql {
namespace {

/// Gives one rotate event, and ends.
class Rotation final : public Link {
 public:
  explicit Rotation(uint64_t offset) : event_(19, '\0') {
    event_[4] = 4;
    event_.append(reinterpret_cast<const char*>(&offset), sizeof offset).append("bin.000002");
  }

  std::optional<std::string_view> Next() override {
    if (std::exchange(is_given_, true)) return std::nullopt;
    return event_;
  }
  bool has_checksums() const override { return false; }
  Strings Evaluate(const Strings& expressions) override { return expressions; }

 private:
  std::string event_;
  bool is_given_ = false;
};

bool HaltsAfterRotationTo(uint64_t offset) {
  const cdc::Capture capture{.position = Position{.file = "bin.000001"}, .native = Json::object()};
  const auto log = MakeBinlog(capture, {.link = std::make_unique<Rotation>(offset)});
  for (int calls = 0; calls < 3; ++calls) log->Next(Clock::time_point::max());
  return log->is_halted();
}

TEST(Binlog, AnEndWhereItCannotRestIsAnErrorAndNoEndlessWait) {
  EXPECT_TRUE(HaltsAfterRotationTo(4));
  EXPECT_THROW(HaltsAfterRotationTo(uint64_t{1} << 32), Error);
}

}  // namespace
}  // namespace culvert::mysql
