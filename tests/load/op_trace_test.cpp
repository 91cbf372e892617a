#include "load/op_trace.h"

#include <gtest/gtest.h>

#include "load/progress.h"
#include "stats/histogram.h"

namespace rackgauge {
namespace {

// Operation n is due at time n.
std::vector<TracedOp> trace_of(size_t capacity, Nanos ops, Nanos batch) {
  OpTrace trace(capacity);
  for (Nanos first = 0; first < ops; first += batch)
    trace.add(std::min(batch, ops - first), first + batch,
              [=](uint64_t each) { return first + static_cast<Nanos>(each); });
  return trace.take();
}

TEST(OpTrace, KeepsEveryOperationWhileTheyFit) {
  const std::vector<TracedOp> ops = trace_of(100, 100, 7);
  ASSERT_EQ(ops.size(), 100);
  for (Nanos op = 0; op < 100; ++op) EXPECT_EQ(ops[op].due, op);
  EXPECT_TRUE(trace_of(0, 100, 7).empty());
}

TEST(OpTrace, KeepsOneOfEachEqualGroupOfMore) {
  for (Nanos total = 101; total < 100'000; total += total / 7) {
    const std::vector<TracedOp> ops = trace_of(100, total, 13);
    ASSERT_GE(ops.size(), 50) << total;
    const auto stride = static_cast<Nanos>(std::bit_ceil(static_cast<uint64_t>(total / 101 + 1)));
    for (Nanos group = 0; const TracedOp& op : ops) ASSERT_EQ(op.due / stride, group++) << total;
    EXPECT_GE(ops.back().due, total - 2 * stride) << total;
  }
}

TEST(OpTrace, DoesNotLockOnToBatches) {
  double place_in_batch = 0;
  const std::vector<TracedOp> ops = trace_of(1000, 4'000'000, 16);
  for (const TracedOp& op : ops) place_in_batch += static_cast<double>(op.due % 16) / static_cast<double>(ops.size());
  EXPECT_NEAR(place_in_batch, 7.5, 0.75);
}

TEST(SecondsTally, GivesEachSecondOnceAndLosesNoLateInterval) {
  Histogram times;
  times.record(500);
  SecondsTally tally;
  tally.add(900 * kMillisecond, 3, times.take());
  tally.add(1100 * kMillisecond, 4, {});
  const std::vector<SecondOfLoad> first = tally.take_until(1200 * kMillisecond);
  ASSERT_EQ(first.size(), 1);
  EXPECT_EQ(std::tuple(first[0].second, first[0].ops, first[0].p99_ns), std::tuple(1, 3, 500));
  tally.add(800 * kMillisecond, 1, {});
  const std::vector<SecondOfLoad> rest = tally.take_until(3001 * kMillisecond);
  ASSERT_EQ(rest.size(), 2);
  EXPECT_EQ(std::tuple(rest[0].ops, rest[1].second, rest[1].ops), std::tuple(5, 3, 0));
}

}  // namespace
}  // namespace rackgauge
