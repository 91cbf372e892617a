#include <gtest/gtest.h>

#include <cmath>

#include "compat/test.h"
#include "stats/histogram.h"

namespace rackgauge::compat {
namespace {

// 998 round trips of 1 us, and two of 1.9 us and 1 ms, which the original tools would leave out.
TEST(DropInRow, HalvesAPingPongAndDropsNoSample) {
  Histogram histogram;
  histogram.record(1000, 998);
  histogram.record(1900);
  histogram.record(1'000'000);
  const StepResult step{.window = kSecond,
                        .ops = 1000,
                        .ops_per_s = 1000,
                        .workers = {{}},
                        .histograms = StepHistograms{.service = {histogram.take()}}};
  const Row row = Row::from_note(Row::of(step, {.table = Table::kLatency, .halved = true}).to_note());
  EXPECT_EQ(row.median, 0.5);
  EXPECT_EQ(row.p99_9, 0.95);
  EXPECT_EQ(row.max, 500);
  EXPECT_DOUBLE_EQ(row.mean, 0.99995);
  EXPECT_NEAR(row.deviation, std::sqrt((998 * 0.25 + 0.95 * 0.95 + 250'000 - 1000 * 0.99995 * 0.99995) / 999), 0.016);
}

TEST(DropInRow, KeepsJitterBelowAMicrosecond) {
  Histogram histogram;
  for (const uint64_t time : {1000, 1100, 1200}) histogram.record(time);
  EXPECT_DOUBLE_EQ(
      Row::of({.window = kSecond, .workers = {{}}, .histograms = StepHistograms{.service = {histogram.take()}}}, {})
          .deviation,
      0.1);
}

// What completes in an interval may have been posted before it.
TEST(DropInRow, ThePeakIsNotRaisedByABacklogThatCompletesAtOnce) {
  StepResult step{
      .window = 2 * kSecond, .ops = 1000, .intervals = {{0, kSecond, 100}, {kSecond, kSecond, 900}}, .workers = {{}}};
  step.update_rates();
  step.most_in_flight = 128;
  EXPECT_EQ(Row::of(step, {.has_peak = true}).peak_ops_per_s, 772);
  step.most_in_flight = 900;
  EXPECT_EQ(Row::of(step, {.has_peak = true}).peak_ops_per_s, 500);
}

TEST(DropInLimits, EveryRowMustMeetEachLimit) {
  DropInPlan plan{.least_bandwidth = 100};
  const Row enough{.size = kMiB, .ops_per_s = 100};
  DropInResult result;
  EXPECT_FALSE(result.meets_limits(plan));
  result.add(plan, enough);
  EXPECT_TRUE(result.meets_limits(plan));
  result.add(plan, {.size = kMiB, .ops_per_s = 99.99, .peak_ops_per_s = 200});
  result.add(plan, enough);
  EXPECT_FALSE(result.meets_limits(plan));
  EXPECT_FALSE(result.missed_mpps);
}

TEST(DropInLimits, AnEndlessRunRemembersARowThatItNoLongerKeeps) {
  const DropInPlan plan{.rows_per_size = UINT64_MAX, .least_mpps = 2};
  DropInResult result;
  result.add(plan, {.size = 1, .ops_per_s = 1.9e6});
  result.add(plan, {.size = 1, .ops_per_s = 2e6});
  EXPECT_EQ(result.rows.size(), 1U);
  EXPECT_TRUE(result.missed_mpps);
  EXPECT_FALSE(result.missed_bandwidth);
}

TEST(DropInLimits, ARateThatIsNotKnownMeetsNone) {
  const DropInPlan plan{.least_mpps = 0};
  DropInResult result;
  result.add(plan, {.size = 1, .ops_per_s = std::nan("")});
  EXPECT_FALSE(result.meets_limits(plan));
}

}  // namespace
}  // namespace rackgauge::compat
