#include "load/gap_detector.h"

#include <gmock/gmock.h>

#include "support/fake_time.h"

namespace rackgauge {
namespace {

TEST(GapDetector, LongWorkIsNoGapButARareLongTurnIs) {
  FakeTime time;
  GapDetector gaps(16);
  gaps.begin(time);
  for (uint64_t op = 0; op < 1000; ++op) {
    time.current += op == 500 ? 50 * kMillisecond : 5 * kMillisecond;
    gaps.end_turn(time, time.current, GapDetector::kWorked, [&] { return op; });
  }
  const std::vector<Span> spans = gaps.take().spans;
  ASSERT_EQ(spans.size(), 1);
  EXPECT_EQ(spans[0].length(), 50 * kMillisecond);
  EXPECT_FALSE(spans[0].off_cpu);
}

TEST(GapDetector, LosingTheCpuWhileAskingForItsTimeIsAGap) {
  FakeTime time;
  GapDetector gaps(16);
  gaps.begin(time);
  time.current += 2 * kMicrosecond;
  gaps.end_turn(time, time.current, GapDetector::kIdle, [&] {
    time.current += 4 * kMillisecond;
    return 0;
  });
  const std::vector<Span> spans = gaps.take().spans;
  ASSERT_EQ(spans.size(), 1);
  EXPECT_NEAR(spans[0].length(), 4 * kMillisecond, kMicrosecond);
}

TEST(GapDetector, TellsAWaitForTheCpuFromAStop) {
  FakeTime time{.descheduled = {.start = kMillisecond, .length = 10 * kMillisecond}};
  GapDetector gaps(16);
  gaps.begin(time);
  time.current = 11 * kMillisecond;
  gaps.end_turn(time, time.current, GapDetector::kIdle, [] { return 0; });
  time.current += 10 * kMillisecond;
  time.slept += 10 * kMillisecond;
  gaps.end_turn(time, time.current, GapDetector::kIdle, [] { return 0; });
  const std::vector<Span> spans = gaps.take().spans;
  ASSERT_EQ(spans.size(), 2);
  EXPECT_EQ(spans[0].queued_percent, 91);
  EXPECT_EQ(spans[1].queued_percent, 0);
}

struct WorkingTurns {
  WorkingTurns() { gaps.begin(time); }

  void add(Nanos microseconds, uint64_t moved) {
    time.current += microseconds * kMicrosecond;
    ops += moved;
    gaps.end_turn(time, time.current, GapDetector::kWorked, [&] { return ops; });
  }

  FakeTime time;
  GapDetector gaps{1024};
  uint64_t ops = 0;
};

TEST(GapDetector, AnInterruptEveryFewOperationsIsAGap) {
  for (const int apart : {8, 15, 100}) {
    for (const int slow_start : {0, 20}) {
      WorkingTurns turns;
      for (int turn = 0; turn < slow_start; ++turn) turns.add(1000, 1);
      for (int turn = 1; turn <= 1000 * apart; ++turn) turns.add(turn % apart == 0 ? 130 : 12, 1);
      const std::vector<Span> spans = turns.gaps.take().spans;
      EXPECT_THAT(spans.size(), testing::AllOf(testing::Ge(950), testing::Le(1000))) << apart << " " << slow_start;
    }
  }
}

// Each message is read in twenty pieces, and sent back in one.
TEST(GapDetector, ALongTurnThatEveryOperationHasIsNoGap) {
  WorkingTurns turns;
  for (int turn = 1; turn <= 20'000; ++turn) turns.add(turn % 20 == 0 ? 250 : 10, turn % 20 == 0 ? 1 : 0);
  EXPECT_THAT(turns.gaps.take().spans, testing::IsEmpty());
}

TEST(GapDetector, ALongTurnThatMovesManyOperationsIsNoGap) {
  WorkingTurns turns;
  for (int turn = 1; turn <= 10'000; ++turn) turns.add(turn % 10 == 0 ? 200 : 10, turn % 10 == 0 ? 50 : 1);
  EXPECT_THAT(turns.gaps.take().spans, testing::IsEmpty());
}

}  // namespace
}  // namespace rackgauge
