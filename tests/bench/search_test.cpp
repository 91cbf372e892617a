// In an M/M/1 queue with capacity c and load r, response times are exponential with mean 1 / (c - r).
#include "bench/search.h"

#include "result/bench/knee.h"
#include "support/errors.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

constexpr double kCapacity = 100'000;

Simulation mm1() {
  return {{{.service = 10 * kMicrosecond, .exponential = true}},
          paced(1, kSecond, 1024, Arrival::parse("poisson")),
          {.tick = 50}};
}

Simulation fixed_service() {
  return {{{.service = 10 * kMicrosecond}}, paced(1, 100 * kMillisecond, 128), {.tick = 50}};
}

std::vector<StepResult> sweep(const Simulation& simulation, std::initializer_list<double> rates) {
  std::vector<StepResult> steps;
  for (const double rate : rates) simulation.runner(steps)(StepRole::kSweep, rate);
  return steps;
}

double knee_of(const std::vector<StepResult>& steps) { return *steps.at(find_bend(steps).knee().value()).request.rate; }

// The lowest step is at 5% load, and the median is five times that step's where 1 - load = 0.95 / 5.
TEST(AutoSweep, FindsTheKneeOfAnMm1QueueAt81Percent) {
  std::vector<StepResult> steps;
  const Simulation queue = mm1();
  sweep_in_whole_steps(queue.runner(steps));
  EXPECT_NEAR(steps.front().ops_per_s, kCapacity, 0.01 * kCapacity);
  EXPECT_NEAR(knee_of(steps), 0.81 * kCapacity, 0.035 * kCapacity);
  EXPECT_LE(steps.size(), kMaxAutoSweepSteps);
}

TEST(AutoSweep, FindsTheKneeOfAnEvenLoadAtCapacity) {
  std::vector<StepResult> steps;
  const Simulation queue = fixed_service();
  sweep_in_whole_steps(queue.runner(steps));
  EXPECT_NEAR(knee_of(steps), 0.985 * kCapacity, 0.016 * kCapacity);
}

// 729 operations a second.
Simulation slow_link(const char* arrival = "constant", Nanos duration = kSecond) {
  return {{{.service = 1372 * kMicrosecond}},
          paced(1, duration, 128, Arrival::parse(arrival)),
          {.tick = 20 * kMicrosecond}};
}

double carried_at_knee(const Simulation& link) {
  std::vector<StepResult> steps;
  sweep_in_whole_steps(link.runner(steps));
  return steps.at(find_bend(steps).knee().value()).ops_per_s;
}

TEST(AutoSweep, TheKneeUnderBurstsIsTheLinksAndNotTheWindows) {
  EXPECT_NEAR(carried_at_knee(slow_link("burst:400")), 715, 15);
  EXPECT_NEAR(carried_at_knee(slow_link("burst:200", 400 * kMillisecond)), 715, 15);
  EXPECT_NEAR(carried_at_knee(slow_link("burst:2000")), 715, 15);
  EXPECT_THROW(carried_at_knee(slow_link("burst:100k")), Error);
}

TEST(AutoSweep, AFewPoissonArrivalsGiveAKneeThatWasCarried) {
  Simulation link = slow_link("poisson");
  link.queues[0].service = 22 * kMillisecond;
  // A step has under 50 arrivals, and for about one seed in 60 they bunch enough to bend it at under 60% load.
  int early_knees = 0;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    link.load.pacing->seed = seed;
    const double load = carried_at_knee(link) * 0.022;
    EXPECT_THAT(load, testing::AllOf(testing::Gt(0.4), testing::Lt(1.01))) << seed;
    early_knees += load <= 0.6 ? 1 : 0;
  }
  EXPECT_LE(early_knees, 3);
}

TEST(AutoSweep, AStallInAnyOneStepLeavesTheKneeWhereItWas) {
  for (size_t spoilt = 0; spoilt < kMaxAutoSweepSteps; ++spoilt) {
    Simulation link = slow_link();
    link.before_step = [=](size_t index, Simulation& step) {
      if (index == spoilt) step.queues[0].stall = {100 * kMillisecond, 800 * kMillisecond};
    };
    EXPECT_NEAR(carried_at_knee(link), 700, 30) << spoilt;
  }
}

TEST(SloSearch, AStallInAnyOneStepLeavesTheAnswerWhereItWas) {
  for (size_t spoilt = 0; spoilt < 10; ++spoilt) {
    for (const Nanos length : {150 * kMillisecond, 450 * kMillisecond, 900 * kMillisecond}) {
      Simulation link = slow_link();
      link.before_step = [=](size_t index, Simulation& step) {
        if (index == spoilt) step.queues[0].stall = {300 * kMillisecond, length};
      };
      std::vector<StepResult> steps;
      ASSERT_TRUE(search_for_slo(Requirement::parse_slo("p99=100ms"), link.runner(steps)));
      EXPECT_NEAR(steps.back().ops_per_s, 710, 20) << spoilt << ' ' << length;
    }
  }
}

TEST(SloSearch, FindsTheLinksRateUnderBursts) {
  std::vector<StepResult> steps;
  const Simulation link = slow_link("burst:400");
  ASSERT_TRUE(search_for_slo(Requirement::parse_slo("p99=1s"), link.runner(steps)));
  EXPECT_NEAR(steps.back().ops_per_s, 715, 15);
}

TEST(Knee, DoesNotDependOnTheOrderOfSteps) {
  EXPECT_EQ(knee_of(sweep(fixed_service(), {120e3, 20e3, 90e3, 150e3, 50e3})), 90e3);
}

TEST(Knee, AFlatCurveHasNone) {
  const Bend bend = find_bend(sweep(fixed_service(), {10e3, 50e3, 90e3}));
  EXPECT_FALSE(bend.knee());
  EXPECT_FALSE(bend.first_bent);
}

TEST(Knee, ACurveThatIsSaturatedThroughoutHasNone) {
  const Bend bend = find_bend(sweep(fixed_service(), {150e3, 200e3}));
  EXPECT_FALSE(bend.knee());
  EXPECT_EQ(bend.first_bent, 0);
}

TEST(Knee, IsNotMadeByOneStall) {
  Simulation stalling = fixed_service();
  stalling.queues[0].stall = {90 * kMillisecond, 20 * kMillisecond};
  std::vector<StepResult> steps = sweep(fixed_service(), {10e3, 30e3});
  steps.push_back(sweep(stalling, {50e3}).front());
  EXPECT_TRUE(steps.back().has(Flag::kSaturated));
  EXPECT_FALSE(find_bend(steps).knee());
}

TEST(Knee, IsFoundWithoutTimestamps) {
  Simulation untimed = fixed_service();
  untimed.load.timed = false;
  EXPECT_EQ(knee_of(sweep(untimed, {50e3, 90e3, 130e3})), 90e3);
}

TEST(Step, AgreesAloneAndInASweep) {
  EXPECT_EQ(percentile(sweep(mm1(), {90e3, 50e3}).back().latencies().response, 99),
            percentile(sweep(mm1(), {50e3}).back().latencies().response, 99));
}

TEST(SloSearch, FindsTheRateAtWhichAnMm1QueueMeetsItsP99) {
  std::vector<StepResult> steps;
  const Simulation queue = mm1();
  ASSERT_TRUE(search_for_slo(Requirement::parse_slo("p99=100us"), queue.runner(steps)));
  EXPECT_NEAR(*steps.back().request.rate, kCapacity - std::log(100) / 100e-6, 0.04 * kCapacity);
  EXPECT_EQ(steps.back().request.role, StepRole::kConfirm);
  EXPECT_LE(percentile(steps.back().latencies().response, 99), 100e3);
}

TEST(SloSearch, ALooseLimitIsBoundedByCapacity) {
  std::vector<StepResult> steps;
  const Simulation queue = fixed_service();
  ASSERT_TRUE(search_for_slo(Requirement::parse_slo("p99=10s"), queue.runner(steps)));
  EXPECT_NEAR(*steps.back().request.rate, 0.99 * kCapacity, 0.021 * kCapacity);
}

TEST(SloSearch, NoRateKeepsALimitBelowTheServiceTime) {
  std::vector<StepResult> steps;
  const Simulation queue = fixed_service();
  EXPECT_FALSE(search_for_slo(Requirement::parse_slo("p50=9us"), queue.runner(steps)));
  EXPECT_LE(steps.size(), 6);
}

TEST(SloSearch, BacksOffWhenTheLongerRunFails) {
  std::vector<StepResult> steps;
  Simulation queue = fixed_service();
  // Only the confirming runs last long enough to meet it. At load r, 1.1 ms / (1 - r) of arrivals
  // are delayed by over 100 us, which is under 1% of 300 ms only up to a load of 63%.
  queue.queues[0].stall = {150 * kMillisecond, 1200 * kMicrosecond};
  ASSERT_TRUE(search_for_slo(Requirement::parse_slo("p99=100us"), queue.runner(steps)));
  EXPECT_LT(*steps.back().request.rate, 0.64 * kCapacity);
  EXPECT_GT(*steps.back().request.rate, 0.4 * kCapacity);
}

}  // namespace
}  // namespace rackgauge
