#include "stats/interval_series.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace rackgauge {
namespace {

std::vector<Interval> one_op_per_interval(Nanos window) {
  IntervalSeries series;
  for (Nanos start = 0; start < window; start += 100 * kMillisecond) series.add(start, 1, {});
  return std::move(series).finish(window);
}

TEST(IntervalSeries, MergesInPairsOnlyBeyondAThousand) {
  EXPECT_EQ(one_op_per_interval(100 * kSecond).size(), 1000);
  const std::vector<Interval> merged = one_op_per_interval(100 * kSecond + 200 * kMillisecond);
  EXPECT_EQ(merged.size(), 501);
  EXPECT_EQ(merged[1].start, 200 * kMillisecond);
  EXPECT_EQ(merged[1].ops, 2);
}

RC_GTEST_PROP(IntervalSeries, CoversTheWindowAndLosesNothing, ()) {
  const Nanos window = *rc::gen::inRange<Nanos>(1, 900 * kSecond);
  const std::vector<Interval> intervals = one_op_per_interval(window);
  Nanos end = 0;
  uint64_t ops = 0;
  for (const Interval& interval : intervals) {
    RC_ASSERT(interval.start == end);
    end += interval.length;
    ops += interval.ops;
  }
  RC_ASSERT(intervals.size() <= 1000U);
  RC_ASSERT(end == window);
  RC_ASSERT(ops == static_cast<uint64_t>((window - 1) / (100 * kMillisecond) + 1));
}

}  // namespace
}  // namespace rackgauge
