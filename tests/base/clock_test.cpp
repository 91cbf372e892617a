#include "base/clock.h"

#include <gtest/gtest.h>

#include "support/scratch_folder.h"

namespace rackgauge {
namespace {

constexpr const char* kSources = "devices/system/clocksource/clocksource0/available_clocksource";

TEST(Clock, LeavesACycleCounterThatTheKernelHasWithdrawn) {
  const ScratchFolder sysfs;
  sysfs.write(kSources, "hpet acpi_pm\n");
  EXPECT_EQ(Clock::calibrate({.sysfs = sysfs.path()}).source(), "clock_gettime");
}

TEST(Clock, UsesAnInvariantCycleCounter) {
  const ScratchFolder sysfs;
  sysfs.write(kSources, std::string(kCycleCounterName) + " hpet\n");
  EXPECT_EQ(Clock::calibrate({.sysfs = sysfs.path()}).uses_cycle_counter(), cycle_counter_is_invariant());
}

// The system's clock is read on both sides of ours, so a stall widens the bounds and cannot fail this.
TEST(Clock, RunsAtTheRateOfTheSystemClock) {
  const Clock clock = Clock::calibrate({});
  const Nanos before_start = monotonic_ns();
  const Nanos start = clock.now();
  const Nanos after_start = monotonic_ns();
  sleep_for(50 * kMillisecond);
  const Nanos before_end = monotonic_ns();
  const double ours = to_seconds(clock.now() - start);
  const Nanos after_end = monotonic_ns();
  EXPECT_GT(ours, 0.99 * to_seconds(before_end - after_start));
  EXPECT_LT(ours, 1.01 * to_seconds(after_end - before_start));
}

}  // namespace
}  // namespace rackgauge
