#include "base/abandonable.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace culvert {
namespace {

/// As what a library keeps for each thread.
struct SlowToClean {
  std::atomic<bool>& is_clean;

  ~SlowToClean() {
    std::this_thread::sleep_for(Milliseconds(50));
    is_clean = true;
  }
};

TEST(Abandonable, IsAwaitedUntilItsThreadHasCleanedUp) {
  static std::atomic<bool> is_clean = false;
  std::promise<void> release;
  StartAbandonable([released = release.get_future()] {
    thread_local const SlowToClean kept{is_clean};
    released.wait();
  });
  EXPECT_FALSE(AwaitAbandoned(Milliseconds(10)));
  release.set_value();
  EXPECT_TRUE(AwaitAbandoned(Milliseconds(60'000)));
  EXPECT_TRUE(is_clean);
}

TEST(Abandonable, EndsBeforeTheExitGoesOn) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_early = [] {
    StartAbandonable([] {
      std::this_thread::sleep_for(Milliseconds(50));
      std::fputs("ended", stderr);
    });
    std::exit(0);
  };
  EXPECT_EXIT(exit_early(), testing::ExitedWithCode(0), "ended");
}

}  // namespace
}  // namespace culvert
