// Whole steps on simulated links. Every expected figure follows from the link's arithmetic.
#include "bench/conclude_step.h"

#include "support/errors.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

constexpr Nanos kUs = kMicrosecond;
constexpr Nanos kMs = kMillisecond;

TEST(Step, HoldsTheRateOverThreeDecades) {
  for (const double rate : {1e3, 1e4, 1e5, 1e6}) {
    const StepResult step = Simulation{{{.delay = 5 * kUs}}, paced(rate, kSecond, 128), {.tick = 100}}.run();
    EXPECT_EQ(step.ops, rate);
    EXPECT_NEAR(step.ops_per_s, rate, rate * 1e-5);
    EXPECT_NEAR(percentile(step.latencies().response, 50), 5200, 200);
    EXPECT_THAT(step.flags, IsEmpty());
  }
}

TEST(Step, ACountAndADurationGiveTheSameFigures) {
  Simulation simulation{{{.service = 3 * kUs}}, paced(65'000, 100 * kMs)};
  const StepResult timed = simulation.run();
  simulation.load.duration = kNever;
  simulation.load.ops = 6500;
  const StepResult counted = simulation.run();
  EXPECT_EQ(counted.ops, timed.ops);
  EXPECT_EQ(counted.window, timed.window);
  EXPECT_EQ(Percentiles::of(counted.latencies().response), Percentiles::of(timed.latencies().response));
}

TEST(Step, UnpacedOperationsAreDueWhenPosted) {
  const StepResult step = Simulation{{{.service = 10 * kUs}}, {.depth = 4, .duration = 100 * kMs}}.run();
  EXPECT_NEAR(step.ops_per_s, 100'000, 10);
  EXPECT_NEAR(percentile(step.latencies().response, 50), 40'000, 100);
  EXPECT_EQ(step.latencies().lag.max(), 0);
  EXPECT_EQ(step.latencies().lag.count(), step.ops);
  EXPECT_FALSE(step.target_ops_per_s);
}

TEST(Step, AnUnmetRateIsSaturatedAndSaysByHowMuch) {
  const StepResult step = Simulation{{{.service = 30 * kUs}}, paced(90'000, 300 * kMs)}.run();
  EXPECT_EQ(step.ops + step.unsent_ops, 27'000);
  EXPECT_NEAR(step.ops_per_s, 33'333, 100);
  EXPECT_NEAR(step.shortfall, 1 - 33'333.0 / 90'000, 0.002);
  EXPECT_THAT(step.flags, ElementsAre(Flag::kSaturated));
}

TEST(Step, ACountedRunThatTakesTooLongIsSaturated) {
  Simulation simulation{{{.service = 30 * kUs}}, paced(90'000, kNever)};
  simulation.load.ops = 2000;
  const StepResult step = simulation.run();
  EXPECT_EQ(step.unsent_ops, 0);
  EXPECT_THAT(step.flags, ElementsAre(Flag::kSaturated));
}

TEST(Step, ALinkThatRefusesIsSaturatedAndNotGeneratorBound) {
  const StepResult step = Simulation{{{.service = 20 * kUs, .capacity = 4}}, paced(1e5, 100 * kMs, 128)}.run();
  EXPECT_NEAR(step.ops_per_s, 50'000, 50);
  EXPECT_THAT(step.flags, ElementsAre(Flag::kSaturated));
}

TEST(Step, ASlowGeneratorIsNamed) {
  const StepResult step = Simulation{{{}}, paced(1e6, 100 * kMs), {.tick = 4 * kUs}}.run();
  EXPECT_THAT(step.flags, ElementsAre(Flag::kSaturated, Flag::kGeneratorBound));
}

// A stall of 10 ms holds up 1,000 of 100,000 operations. Timed from their posts, only one would show it.
TEST(Step, AStallShowsInTheResponseTimeOfAllThatFellDueInIt) {
  const Queue link{.service = 2 * kUs, .stall = {500 * kMs, 10 * kMs}};
  const StepResult step = Simulation{{link}, paced(100'000, kSecond), {.tick = 20}}.run();
  EXPECT_EQ(step.ops, 100'000);
  // The backlog clears by 8 us an operation, so the 100th worst waited 9.2 ms and the 1,000th 2 ms.
  EXPECT_NEAR(percentile(step.latencies().response, 99.9), 9.2e6, 0.05e6);
  EXPECT_NEAR(percentile(step.latencies().response, 99), 2e6, 0.05e6);
  EXPECT_NEAR(percentile(step.latencies().service, 99.99), 2000, 60);
  EXPECT_NEAR(step.latencies().service.max(), 10'002'000, 100);
}

// The link stops at 0.8 s of 3 s, and answers again at 3.8 s. What fell due at t has waited 3.8 s - t by then.
TEST(Step, WhatWasNeverSentCountsAsItsWaitSoFar) {
  for (const char* arrival : {"constant", "poisson", "burst:4"}) {
    const Queue link{.service = 50 * kUs, .stall = {800 * kMs, 3 * kSecond}};
    const StepResult step =
        Simulation{{link}, paced(2000, 3 * kSecond, 1, Arrival::parse(arrival)), {.tick = 5 * kUs}}.run();
    EXPECT_NEAR(step.unsent_ops, 4400, 200);
    EXPECT_EQ(step.latencies().response.count(), step.ops + step.unsent_ops);
    EXPECT_EQ(step.latencies().service.count(), step.ops);
    EXPECT_NEAR(percentile(step.latencies().response, 99), 2.97e9, 0.02e9) << arrival;
    EXPECT_NEAR(percentile(step.latencies().response, 50), 1.5e9, 0.1e9) << arrival;
    EXPECT_NEAR(step.stalls->total, 3e9, 1e7);
  }
}

TEST(Step, BillionsOfUnsentOperationsAreAllCounted) {
  const StepResult step = Simulation{{{.service = kMs}}, paced(1e10, kSecond), {.tick = 10 * kUs}}.run();
  // Due times are whole nanoseconds, so the last few round up to the close.
  EXPECT_NEAR(step.latencies().response.count(), 1e10, 10);
  EXPECT_NEAR(percentile(step.latencies().response, 50), 0.5e9, 2e6);
  EXPECT_NEAR(step.latencies().response.min(), kMs, 50 * kUs);
}

TEST(Step, AWorkerThatIsPausedToTheEndHasThatInItsTail) {
  const FakeTime time{.tick = kUs, .descheduled = {500 * kMs + 500 * kUs, kSecond}};
  const StepResult step = Simulation{{{.service = 10 * kUs}}, paced(1000, kSecond), time, true}.run();
  EXPECT_NEAR(percentile(step.latencies().response, 99), 0.99e9, 2e6);
  EXPECT_GT(step.tail.value().shares[Cause::kClient], 0.99);
}

TEST(Step, AnUnpacedStallIsMeasuredThoughThePercentilesHideIt) {
  const Queue link{.service = 50 * kUs, .stall = {100 * kMs, 800 * kMs}};
  const StepResult step = Simulation{{link}, {.duration = kSecond}, {.tick = kUs}}.run();
  EXPECT_LT(percentile(step.latencies().response, 99), 60e3);
  EXPECT_NEAR(step.stalls->total, 800e6, 1e5);
  EXPECT_TRUE(step.mostly_stalled());
}

TEST(Step, ALinkThatIsSlowOrLongOrIdleIsNotStalled) {
  const FakeTime time{.tick = 50 * kUs};
  EXPECT_EQ((Simulation{{{.service = 700 * kMs}}, {.depth = 4, .duration = 3 * kSecond}, time}.run().stalls->total), 0);
  EXPECT_EQ((Simulation{{{.service = kUs, .delay = 80 * kMs}}, {.depth = 128, .duration = kSecond}, time}
                 .run()
                 .stalls->total),
            0);
  EXPECT_EQ((Simulation{{{.service = 100 * kUs}}, paced(2, 3 * kSecond), time}.run().stalls->total), 0);
}

// The last operation falls due 4 ms before the close, and takes 20 ms.
TEST(Step, ASlowOperationJustBeforeTheCloseIsNoShortfall) {
  EXPECT_TRUE((Simulation{{{.service = 20 * kMs}}, paced(45.2, kSecond), {.tick = 10 * kUs}}.run().kept_up()));
}

TEST(Step, APausedGeneratorCatchesUpAndReportsItsLag) {
  const FakeTime time{.tick = 100, .descheduled = {300 * kMs + 50 * kUs, 100 * kMs}};
  const StepResult step = Simulation{{{.delay = 2 * kUs}}, paced(10'000, kSecond, 128), time}.run();
  EXPECT_EQ(step.ops, 10'000);
  EXPECT_NEAR(step.latencies().lag.max(), 99.95e6, 1000);
  EXPECT_NEAR(percentile(step.latencies().response, 95), 50e6, 0.3e6);
  EXPECT_LT(step.latencies().service.max(), 3000);
}

TEST(Step, AStallShowsInTheIntervalsAndTheWorstOne) {
  const Queue link{.service = 100 * kUs, .stall = {4 * kSecond - 20 * kMs, 200 * kMs}};
  const StepResult step = Simulation{{link}, {.duration = 10 * kSecond}, {.tick = kUs}}.run();
  ASSERT_EQ(step.intervals.size(), 100);
  EXPECT_EQ(step.worst_interval->start, 4 * kSecond);
  EXPECT_EQ(step.worst_interval->ops, 0);
  EXPECT_FALSE(step.worst_interval->p99_ns);
  EXPECT_NEAR(*step.intervals[41].max_ns, 200.05e6, 0.06e6);
  EXPECT_NEAR(step.intervals[50].ops, 1000, 25);
}

TEST(Step, ARateBelowTheWorkerCountDoesNotOvershoot) {
  Simulation simulation{std::vector<Queue>(8), paced(1.0 / 8, 10 * kSecond), {.tick = 100 * kUs}};
  std::vector<Nanos> seconds;
  simulation.on_post = [&](unsigned /*worker*/, Nanos when) { seconds.push_back(when / kSecond); };
  const StepResult step = simulation.run();
  std::ranges::sort(seconds);
  EXPECT_THAT(seconds, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(step.ops_per_s, 1);
  EXPECT_THAT(step.flags, ElementsAre(Flag::kFewSamples));
}

TEST(Step, OperationsArePostedWhenTheScheduleSays) {
  for (const char* arrival : {"constant", "poisson", "burst:16"}) {
    Simulation simulation{{{.delay = 20 * kUs}}, paced(100'000, 20 * kMs, 128, Arrival::parse(arrival))};
    Schedule schedule(*simulation.load.pacing, 0, 1);
    simulation.on_post = [&](unsigned /*worker*/, Nanos when) {
      EXPECT_NEAR(when - schedule.next(), 20, 20) << arrival;
      schedule.advance();
    };
    EXPECT_NEAR(simulation.run().ops, 2000, 150);
  }
}

// Everything fits into the buffer at once, and then takes twice the window to arrive.
TEST(Step, BytesWaitingInABufferAreNotGoodput) {
  const StepResult step = Simulation{{{.service = 20 * kUs}}, paced(100'000, 100 * kMs, 65536)}.run();
  EXPECT_EQ(step.ops, 10'000);
  EXPECT_NEAR(step.ops_per_s, 50'000, 10);
  EXPECT_THAT(step.flags, ElementsAre(Flag::kSaturated));
}

TEST(Step, AFewSlowOperationsAreNotCalledFast) {
  for (const uint64_t ops : {1, 2, 5}) {
    Simulation simulation{{{.service = 80 * kMs}}, paced(1000, kNever, 8), {.tick = kUs}};
    simulation.load.ops = ops;
    EXPECT_NEAR(simulation.run().ops_per_s, 12.5, 0.1) << ops;
  }
}

TEST(Step, APartOfABurstTakesItsShareOfTheTime) {
  for (const uint64_t ops : {10, 1500, 1999}) {
    Simulation simulation{{{.service = 10 * kUs}}, paced(1000, kNever, 1, Arrival::parse("burst:1000")), {.tick = kUs}};
    simulation.load.ops = ops;
    const StepResult step = simulation.run();
    EXPECT_NEAR(step.ops_per_s, 1000, 0.01) << ops;
    EXPECT_TRUE(step.kept_up());
  }
}

TEST(Step, ALongLinkIsNotChargedForItsOwnDelay) {
  const StepResult step = Simulation{{{.delay = 50 * kMs}}, paced(10'000, kSecond, 1024), {.tick = kUs}}.run();
  EXPECT_NEAR(step.ops_per_s, 10'000, 1);
  EXPECT_TRUE(step.kept_up());
}

// One worker completes nine operations of 10 us for each of the other's of 90 us.
TEST(Step, UnequalWorkersArePooledAndNotAveraged) {
  const StepResult step = Simulation{{{.service = 10 * kUs}, {.service = 90 * kUs}}, {.duration = 90 * kMs}}.run();
  EXPECT_NEAR(percentile(step.latencies().response, 89), 10'000, 50);
  EXPECT_NEAR(percentile(step.latencies().response, 91), 90'000, 150);
  EXPECT_NEAR(step.workers[0].ops, 9000, 20);
  EXPECT_NEAR(step.workers[1].ops, 1000, 2);
  EXPECT_EQ(step.ops, step.workers[0].ops + step.workers[1].ops);
}

TEST(Step, AnEmptyWindowHasNoFiguresAndNoNaN) {
  const StepResult step = Simulation{{{}}, paced(0.001, 100 * kMs, 1, Arrival::parse("poisson")), {.tick = kUs}}.run();
  EXPECT_EQ(step.ops_per_s, 0);
  EXPECT_EQ(step.shortfall, 0);
  EXPECT_FALSE(Percentiles::of(step.latencies().response));
  EXPECT_THAT(step.flags, ElementsAre(Flag::kFewSamples));
}

TEST(Step, AnUnpacedOneIsNeverSaturatedWhateverAServerReports) {
  Measurement measurement{.workers = {{.outcome = {.ops = 1000, .unsent = 1000, .offered_for = kSecond}}}};
  EXPECT_THAT(conclude_step({}, measurement, {}).flags, IsEmpty());
}

TEST(Step, TheMostWorkersCanBeBehindForTheLongestRun) {
  const WorkerMeasurement late{.outcome = {.ops = 1, .unsent = 1, .offered_for = 90 * kDay, .behind = 90 * kDay}};
  Measurement measurement{.workers = std::vector(2048, late)};
  EXPECT_THAT(conclude_step({.rate = 1}, measurement, {}).flags, ElementsAre(Flag::kSaturated, Flag::kGeneratorBound));
}

}  // namespace
}  // namespace rackgauge
