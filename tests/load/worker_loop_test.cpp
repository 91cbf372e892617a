// The loop against links that misbehave, or that use the freedom which the interface gives them.
#include "load/worker_loop.h"

#include <gtest/gtest.h>

#include <map>

#include "bench/conclude_step.h"
#include "support/allocations.h"
#include "support/fake_time.h"
#include "support/link_pair.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

struct ScriptedLink final : Initiator {
  uint32_t post(uint64_t first, uint32_t count) override { return on_post(first, count); }
  Reaped reap(std::span<Completion> batch) override { return on_reap(batch); }
  void wait(Nanos /*limit*/) override {}

  std::function<uint32_t(uint64_t, uint32_t)> on_post = [](uint64_t, uint32_t count) { return count; };
  std::function<Reaped(std::span<Completion>)> on_reap = [](std::span<Completion>) {
    return Reaped{0, Progress::kIdle};
  };
};

class WorkerLoopTest : public testing::Test {
 protected:
  WindowOutcome run(Initiator& initiator, const LoadSpec& load) {
    return run_window(LoopContext<FakeTime>{time, initiator, recorder, signals}, load, 0, 1, 0,
                      [] { return Nanos{0}; });
  }

  FakeTime time;
  ScriptedLink link;
  IntervalMailbox mailbox;
  IntervalSeries series;
  Recorder recorder{&mailbox};
  Signals signals;
};

TEST_F(WorkerLoopTest, GivesUpOnASilentLinkAtTheTimeout) {
  time.tick = kMicrosecond;
  EXPECT_EQ(run(link, {.duration = kHour, .timeout = kSecond}).end, WindowOutcome::End::kTimedOut);
  EXPECT_NEAR(to_seconds(time.current), 1, 0.001);
}

TEST_F(WorkerLoopTest, GivesUpOnALinkThatTakesNothing) {
  time.tick = kMicrosecond;
  link.on_post = [](uint64_t, uint32_t) { return 0; };
  EXPECT_EQ(run(link, paced(1000, kHour)).end, WindowOutcome::End::kTimedOut);
  EXPECT_NEAR(to_seconds(time.current), 5, 0.001);
}

TEST_F(WorkerLoopTest, ALinkThatMovesBytesIsNotSilent) {
  time.tick = kMillisecond;
  link.on_reap = [&](std::span<Completion> batch) {
    batch[0] = {.first = 0, .count = 1};
    return Reaped{time.current > kMinute ? 1U : 0U, Progress::kMoved};
  };
  EXPECT_EQ(run(link, {.ops = 1, .timeout = kSecond}).end, WindowOutcome::End::kCountReached);
}

TEST_F(WorkerLoopTest, StopsOnAFailureAndOnRequest) {
  link.on_reap = [](std::span<Completion>) { return Reaped{0, Progress::kFailed}; };
  EXPECT_EQ(run(link, {.duration = kHour}).end, WindowOutcome::End::kLinkFailed);
  Recorder another(nullptr);
  signals.stop = true;
  EXPECT_EQ(run_window(LoopContext<FakeTime>{time, link, another, signals}, {}, 0, 1, 0, [] { return Nanos{0}; }).end,
            WindowOutcome::End::kStopped);
}

TEST_F(WorkerLoopTest, TimesEachOperationWhenTheyCompleteOutOfOrder) {
  // Due at 0 and 100 us; the second completes at 150 us and the first at 900 us.
  std::vector<std::pair<Nanos, uint64_t>> completions = {{900 * kMicrosecond, 0}, {150 * kMicrosecond, 1}};
  link.on_reap = [&](std::span<Completion> batch) {
    if (time.current < completions.back().first) return Reaped{0, Progress::kIdle};
    batch[0] = {.first = completions.back().second, .count = 1};
    completions.pop_back();
    return Reaped{1, Progress::kMoved};
  };
  LoadSpec load = paced(10'000, kNever, 2);
  load.ops = 2;
  run(link, load);
  mailbox.collect_into(series);
  const Distribution response = mailbox.take_total();
  EXPECT_NEAR(response.min(), 50'000, 100);
  EXPECT_NEAR(response.max(), 900'000, 100);
}

TEST_F(WorkerLoopTest, TimesOperationsThatHundredsOvertake) {
  // One is due every 10 us. Each seventh takes 5 ms, in which 500 more are due, and the others take 2 us.
  std::multimap<Nanos, uint64_t> completions;
  link.on_post = [&](uint64_t first, uint32_t count) {
    for (uint64_t op = first; op < first + count; ++op)
      completions.emplace(time.current + (op % 7 == 0 ? 5 * kMillisecond : 2 * kMicrosecond), op);
    return count;
  };
  link.on_reap = [&](std::span<Completion> batch) {
    if (time.current < completions.begin()->first) return Reaped{0, Progress::kIdle};
    batch[0] = {.first = completions.extract(completions.begin()).mapped(), .count = 1};
    return Reaped{1, Progress::kMoved};
  };
  LoadSpec load = paced(100'000, kNever, 80);
  load.ops = 7000;
  run(link, load);
  mailbox.collect_into(series);
  for (const Distribution& times : {mailbox.take_total(), recorder.service().take()}) {
    EXPECT_NEAR(percentile(times, 85.6), 2'000, 200);
    EXPECT_NEAR(percentile(times, 85.8), 5e6, 5e4);
    EXPECT_NEAR(times.max(), 5e6, 200);
  }
}

TEST_F(WorkerLoopTest, FlushesWhatAModeratedLinkHasNotSignalled) {
  LinkPair null("null", {.depth = 128});
  null.begin_step({.size = 64, .signal_every = 64});
  EXPECT_EQ(run(*null.initiator, {.depth = 128, .ops = 128 + 5, .timed = false}).ops, 133);
}

TEST_F(WorkerLoopTest, ThirtyDaysGiveExactTotalsBeyond32Bits) {
  // Each batch of 65,536 takes 30 s.
  time.tick = 0;
  Completion in_flight{};
  link.on_post = [&](uint64_t first, uint32_t count) { return (in_flight = {first, count}).count; };
  link.on_reap = [&](std::span<Completion> batch) {
    mailbox.collect_into(series);
    time.current += 30 * kSecond;
    batch[0] = in_flight;
    return Reaped{1, Progress::kMoved};
  };
  const WindowOutcome outcome = run(link, {.depth = 65536, .duration = 30 * kDay, .timed = false, .timeout = kHour});
  mailbox.collect_into(series);
  Measurement measurement{.workers = {{.outcome = outcome}}, .series = std::move(series)};
  const StepResult step = conclude_step({.size = 1 << 20}, measurement, {});

  EXPECT_EQ(step.ops, 86'400ULL * 65'536);
  EXPECT_EQ(step.window, 30 * kDay);
  EXPECT_DOUBLE_EQ(step.bytes_per_s, 0x1p36 / 30);
  EXPECT_LE(step.intervals.size(), 1000);
  uint64_t in_intervals = 0;
  for (const IntervalResult& interval : step.intervals) in_intervals += interval.ops;
  EXPECT_EQ(in_intervals, step.ops);
}

TEST_F(WorkerLoopTest, YieldsOnlyWhileOversubscribed) {
  LinkPair null("null", {});
  null.begin_step({.size = 64});
  run(*null.initiator, paced(1000, 10 * kMillisecond));
  EXPECT_EQ(time.yields, 0);

  Recorder another(nullptr);
  signals.oversubscribed = true;
  null.begin_step({.size = 64});
  run_window(LoopContext<FakeTime>{time, *null.initiator, another, signals}, paced(1000, 10 * kMillisecond), 0, 1, 0,
             [&] { return time.current; });
  EXPECT_GT(time.yields, 1000);
}

TEST_F(WorkerLoopTest, SleepsThroughNearlyAllOfALowRate) {
  LinkPair null("null", {});
  null.begin_step({.size = 64});
  LoadSpec load = paced(100, kSecond);
  load.wait = WaitMode::kSleep;
  EXPECT_EQ(run(*null.initiator, load).ops, 100);
  EXPECT_GT(to_seconds(time.slept), 0.98);
  EXPECT_LT(recorder.lag().take().max(), 100);
}

// An unpaced initiator writes to its request slot between two requests, which must not look like a third.
TEST_F(WorkerLoopTest, SharedMemoryAnswersEachBackToBackRequestOnce) {
  for (const uint64_t size : {8, 64, 72}) {
    LinkPair shm("shm", {.max_size = size, .verify = true});
    shm.begin_step({.size = size});
    shm.initiator->expect_back_to_back_posts(true);
    link.on_post = [&](uint64_t first, uint32_t count) {
      EXPECT_EQ(shm.responder->serve(), Progress::kIdle);
      return shm.initiator->post(first, count);
    };
    link.on_reap = [&](std::span<Completion> batch) {
      shm.responder->serve();
      return shm.initiator->reap(batch);
    };
    Recorder own(nullptr);
    const LoopContext<FakeTime> context{time, link, own, signals};
    EXPECT_EQ(run_window(context, {.ops = 100}, 0, 1, 0, [&] { return time.current; }).ops, 100);
    EXPECT_EQ(shm.responder->served(), 100);
  }
}

TEST_F(WorkerLoopTest, SharedMemoryAllocatesNothingForAnOperation) {
  for (const uint32_t depth : {1, 128}) {
    LinkPair shm("shm", {.max_size = 64, .depth = depth});
    shm.begin_step({.size = 64});
    link.on_post = [&](uint64_t first, uint32_t count) { return shm.initiator->post(first, count); };
    link.on_reap = [&](std::span<Completion> batch) {
      shm.responder->serve();
      return shm.initiator->reap(batch);
    };
    IntervalMailbox own_mailbox;
    Recorder own_recorder(&own_mailbox);
    uint64_t before = 0;
    const WindowOutcome outcome = run_window(LoopContext<FakeTime>{time, link, own_recorder, signals},
                                             paced(100'000, 250 * kMillisecond, depth), 0, 1, 0, [&] {
                                               before = allocations_so_far();
                                               return time.current;
                                             });
    EXPECT_EQ(allocations_so_far(), before);
    EXPECT_EQ(outcome.ops, 25'000);
  }
}

}  // namespace
}  // namespace rackgauge
