#include "agent/outputs/backoff.h"

#include <gtest/gtest.h>

namespace rackgauge::agent {
namespace {

TEST(Backoff, DoublesUpToHalfAMinuteAndStartsAgain) {
  Backoff backoff(1);
  for (int round = 0; round < 2; ++round) {
    for (const Nanos step_ms : {250, 500, 1000, 2000, 4000, 8000, 16'000, 30'000, 30'000}) {
      const Nanos pause = backoff.next(0);
      EXPECT_GE(pause, step_ms * kMillisecond / 2);
      EXPECT_LE(pause, step_ms * kMillisecond);
    }
    backoff.reset();
  }
}

TEST(Backoff, AFleetIsSpreadEvenlyAfterTheTimeThatItWasAskedToWait) {
  for (const Nanos asked : {Nanos{0}, kMinute}) {
    std::array<int, 5> fifths{};
    for (uint64_t node = 0; node < 5000; ++node)
      ++fifths.at((Backoff(node).next(asked) - asked - 125 * kMillisecond - 1) / (25 * kMillisecond));
    // The standard deviation is 28.
    for (const int nodes : fifths) EXPECT_NEAR(nodes, 1000, 120);
  }
}

TEST(Backoff, APeerCannotSilenceItForLong) { EXPECT_LE(Backoff(1).next(kDay), 5 * kMinute + 250 * kMillisecond); }

}  // namespace
}  // namespace rackgauge::agent
