#include "bench/auto_sweep.h"

#include "result/bench/knee.h"
#include "support/errors.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

// 10,000 operations a second. The server's CPU is the limit, so the turns are short.
Simulation swept_link() {
  return {{{.service = 100 * kMicrosecond, .server_is_busy = true}}, paced(1, kSecond, 128), {.tick = 1000}, true};
}

const StepResult& knee_step(const std::vector<StepResult>& steps) { return steps.at(find_bend(steps).knee().value()); }

// Freezes the server in the first turn that starts at or after `when`.
void freeze_once(Simulation& link, Nanos when, Nanos length) {
  link.before_turn = [=, is_done = false](Nanos start, Simulation& turn) mutable {
    if (start < when || std::exchange(is_done, true)) return;
    turn.queues[0].stall = {5 * kMillisecond, length};
    turn.queues[0].stall_is_a_gap = true;
  };
}

TEST(SweepInTurns, EveryRateIsVisitedThroughoutAndAddsUpToAStep) {
  const std::vector<StepResult> steps = swept_link().sweep();
  EXPECT_EQ(steps.front().turns, 1);
  for (const StepResult& step : std::span(steps).subspan(1)) {
    EXPECT_EQ(step.turns, 25);
    uint64_t ops = 0;
    Nanos window = 0;
    for (const IntervalResult& interval : step.intervals) ops += interval.ops, window += interval.length;
    EXPECT_EQ(std::pair(ops, window), std::pair(step.ops, step.window));
    EXPECT_EQ(step.latencies().response.count(), step.ops + step.unsent_ops);
    EXPECT_GT(step.intervals.back().start, 4 * kSecond);
    if (step.kept_up()) {
      EXPECT_NEAR(step.ops_per_s / step.target_ops_per_s.value(), 1, 0.011);
      EXPECT_NEAR(to_seconds(step.window), 1, 0.03);
    }
  }
  EXPECT_NEAR(knee_step(steps).ops_per_s, 9850, 160);
  EXPECT_FALSE(steps[1].kept_up());
}

TEST(SweepInTurns, ABadSecondAnywhereLeavesTheCurveAndTheKnee) {
  for (Nanos when = 0; when < 12 * kSecond; when += 2330 * kMillisecond) {
    Simulation link = swept_link();
    freeze_once(link, when, 900 * kMillisecond);
    const std::vector<StepResult> steps = link.sweep();
    EXPECT_NEAR(knee_step(steps).ops_per_s, 9700, 310) << when;
    EXPECT_TRUE(
        std::ranges::any_of(steps, [](const StepResult& step) { return step.response().max > 890 * kMillisecond; }));
    for (const StepResult& step : steps) {
      if (step.is_paced() && step.target_ops_per_s < 9900) {
        EXPECT_LT(step.quiet.value().response_ns.p99, 120 * kMicrosecond) << when;
      }
    }
  }
}

TEST(SweepInTurns, AFreezeBetweenTurnsIsAnOutage) {
  Simulation link = swept_link();
  link.before_turn = [is_done = false](Nanos start, Simulation& turn) mutable {
    if (start > 5 * kSecond && !std::exchange(is_done, true)) turn.time.current = 3 * kSecond;
  };
  EXPECT_EQ(std::ranges::count_if(link.sweep(), &StepResult::had_outage), 1);
}

// The lowest step is at 5% load, and the median is five times that step's where 1 - load = 0.95 / 5.
TEST(SweepInTurns, TheKneeOfAnMm1QueueAndItsBoundsIgnoreTheHostsStalls) {
  constexpr uint64_t kSweeps = 10;
  constexpr double kKnee = 0.81 * 1e4;
  uint64_t held = 0;
  double mean = 0;
  for (uint64_t seed = 1; seed <= kSweeps; ++seed) {
    Simulation link = swept_link();
    link.queues[0] = {.service = 100 * kMicrosecond, .exponential = true, .seed = seed, .server_is_busy = true};
    link.load = paced(1, 2 * kSecond, 1024, Arrival::parse("poisson"));
    link.load.pacing->seed = seed;
    link.time = {.tick = 3000};
    link.before_turn = [](Nanos start, Simulation& turn) {
      turn.time.descheduled = {start % (83 * kMillisecond), 4 * kMillisecond, 83 * kMillisecond};
    };
    const std::vector<StepResult> steps = link.sweep();
    const KneeBounds bounds = bound_knee(steps, find_bend(steps).knee().value());
    held += bounds.low <= kKnee && kKnee <= bounds.high ? 1 : 0;
    mean += knee_step(steps).ops_per_s / kSweeps;
    EXPECT_LT(bounds.high - bounds.low, 0.4 * kKnee) << seed;
  }
  EXPECT_GE(held, 9);
  EXPECT_NEAR(mean, kKnee, 0.05 * kKnee);
}

Simulation shaped_link() {
  Simulation link = swept_link();
  link.queues[0].server_is_busy = false;
  link.load.duration = 500 * kMillisecond;
  link.time.tick = 100;
  return link;
}

TEST(SweepInTurns, AShapersCreditDoesNotLiftTheKneeAboveThePeak) {
  Simulation link = shaped_link();
  link.before_turn = [](Nanos, Simulation& turn) {
    if (turn.load.pacing) turn.queues[0].service /= 2;
  };
  EXPECT_NEAR(knee_step(link.sweep()).ops_per_s, 9900, 100);
}

TEST(SweepInTurns, ALimitOnThePeakIsNotMetByALinkThatSlowedLater) {
  for (const auto& [slowed_service, outcome] :
       {std::pair(100'000, Outcome::kPass), std::pair(130'000, Outcome::kInconclusive)}) {
    Simulation link = shaped_link();
    link.before_turn = [service = slowed_service](Nanos start, Simulation& turn) {
      if (start > 3 * kSecond) turn.queues[0].service = service;
    };
    BenchResult run{.plan = {.sweep = "auto", .require = {Requirement::parse("rate>9k")}}, .steps = link.sweep()};
    run.curves = {{.size = 100, .step_count = run.steps.size()}};
    analyse(run);
    EXPECT_EQ(run.outcome, outcome);
  }
}

TEST(SweepInTurns, TurnsAreLongerWhereOperationsAreFewOrTheLinkIsTheLimit) {
  const auto turns_on = [](Nanos service, bool server_is_busy, uint32_t depth) {
    Simulation link = swept_link();
    link.queues[0] = {.service = service, .server_is_busy = server_is_busy};
    link.load.depth = depth;
    link.time.tick = 100;
    return turns_per_step(link.at_rate(StepRole::kPeak, std::nullopt).run(), kSecond);
  };
  EXPECT_EQ(turns_on(100 * kMicrosecond, true, 128), 25);
  EXPECT_EQ(turns_on(100 * kMicrosecond, false, 128), 4);
  EXPECT_EQ(turns_on(3 * kMillisecond, true, 16), 3);
  EXPECT_EQ(turns_on(100 * kMicrosecond, true, 4000), 2);
  EXPECT_EQ(turns_on(20 * kMillisecond, true, 16), 1);
}

// The client runs for 4 ms in each 8. A deep queue keeps the link at work meanwhile, and a shallow one does not.
std::vector<StepResult> steps_on_a_busy_host(uint32_t depth, std::initializer_list<double> rates) {
  Simulation link = swept_link();
  link.load.depth = depth;
  link.time.descheduled = {2 * kMillisecond, 4 * kMillisecond, 8 * kMillisecond};
  link.waited_for_cpu = 0.5;
  std::vector<StepResult> steps;
  link.runner(steps)(StepRole::kPeak, std::nullopt);
  for (const double rate : rates) link.runner(steps)(StepRole::kSweep, rate);
  return steps;
}

TEST(Knee, OnABusyHostItStandsOnlyIfTheLinkWasTheLimit) {
  const std::vector<StepResult> deep = steps_on_a_busy_host(128, {1000, 9500, 12'000});
  EXPECT_NEAR(deep[0].unstalled_ops_per_s.value(), 10'000, 300);
  EXPECT_EQ(find_bend(deep).knee(), 2);

  const std::vector<StepResult> shallow = steps_on_a_busy_host(4, {1000, 5000, 6500});
  EXPECT_NEAR(shallow[0].unstalled_ops_per_s.value(), 10'000, 300);
  EXPECT_NEAR(shallow[0].ops_per_s, 5400, 200);
  EXPECT_FALSE(find_bend(shallow).knee());
}

}  // namespace
}  // namespace rackgauge
