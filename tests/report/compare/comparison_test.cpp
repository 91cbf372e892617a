#include "report/compare/comparison.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "report/compare/direction.h"

namespace rackgauge::compare {
namespace {

TEST(CriticalT, MatchesThePrintedTables) {
  EXPECT_NEAR(critical_t(4, 0.05), 2.776, 0.001);
  EXPECT_NEAR(critical_t(8, 0.001), 5.041, 0.001);
  EXPECT_NEAR(critical_t(30, 0.01), 2.750, 0.001);
  EXPECT_NEAR(critical_t(1000, 0.05), 1.962, 0.001);
}

TEST(CriticalT, MatchesTheClosedFormsFarOutInTheTail) {
  for (const double risk : {0.05, 1e-3, 1e-6}) {
    EXPECT_NEAR(critical_t(1, risk) * std::tan(std::numbers::pi * risk / 2), 1, 1e-6);
    EXPECT_NEAR(critical_t(2, risk) / ((1 - risk) * std::sqrt(2 / (risk * (2 - risk)))), 1, 1e-6);
  }
}

TEST(Change, IsARatioOfGeometricMeans) {
  // In base 2 the logarithms are 0 1 2 and 1 2 3: each has variance 1, and there are 4 degrees of freedom.
  const Change change = estimate_change(std::array{1.0, 2.0, 4.0}, std::array{2.0, 4.0, 8.0}, 0.05);
  EXPECT_NEAR(change.before, 2, 1e-12);
  EXPECT_NEAR(change.share, 1, 1e-12);
  EXPECT_NEAR(std::log2(1 + change.interval->low), 1 - 2.776 * std::sqrt(2.0 / 3), 0.001);
  EXPECT_NEAR(std::log2(1 + change.interval->high), 1 + 2.776 * std::sqrt(2.0 / 3), 0.001);
}

TEST(Change, ALoneMeasurementGetsAPredictionInterval) {
  const Change change = estimate_change(std::array{1.0, 2.0, 4.0}, std::array{2.0}, 0.05);
  EXPECT_NEAR(std::log2(1 + change.interval->high), 4.303 * std::sqrt(1 + 1.0 / 3), 0.001);
  EXPECT_FALSE(estimate_change(std::array{1.0}, std::array{2.0}, 0.05).interval);
}

TEST(Change, ZerosHaveNoLogarithm) {
  EXPECT_EQ(estimate_change(std::array{0.0}, std::array{0.0}, 0.05).share, 0);
  EXPECT_EQ(estimate_change(std::array{4.0}, std::array{0.0}, 0.05).share, -1);
  EXPECT_EQ(estimate_change(std::array{0.0}, std::array{4.0}, 0.05).share, HUGE_VAL);
  EXPECT_EQ(estimate_change(std::array{0.0, 4.0}, std::array{3.0, 3.0}, 0.05).share, 0.5);
}

TEST(Direction, ComesFromTheWordsOfAName) {
  for (const char* name : {"ipc", "instructions_per_cycle", "tma_retiring", "flops_bfloat16"})
    EXPECT_EQ(better_for(name), Better::kHigher) << name;
  for (const char* name :
       {"L1-dcache-load-misses:u", "cycles", "task-clock", "l2_mpki", "backend_bound", "page_faults"})
    EXPECT_EQ(better_for(name), Better::kLower) << name;
  for (const char* name : {"busy_clock_hz", "cpus_used", "dram_bytes_per_s", "r01c2", "ipcs_sent", "sched_sleep_ns"})
    EXPECT_EQ(better_for(name), Better::kUnknown) << name;
}

struct Trial {
  int steps = 1;
  int old_repeats = 5;
  int new_repeats = 5;
  double noise = 0.03;
  double stall_chance = 0;  // Of a repeat that is three times as slow.
  double slowdown = 1;      // Of the first step.
  double tolerance = 0.05;
};

Side simulate(const Trial& trial, int repeats, double slowdown, std::mt19937_64& random) {
  std::lognormal_distribution<double> noise(0, trial.noise);
  std::bernoulli_distribution stalls(trial.stall_chance);
  Side side{.kind = "bench", .is_repeated = repeats > 1};
  for (int step = 0; step < trial.steps; ++step) {
    Group& group = side.groups[{.size = 64 + step, .threads = 1}];
    for (int repeat = 0; repeat < repeats; ++repeat) {
      const double time = (step == 0 ? slowdown : 1) * (stalls(random) ? 3 : 1);
      // The worst of each case: noise gets three chances to pass for a regression, and a slowdown only one to show.
      const double shared = noise(random);
      const auto noisy = [&] { return time * (trial.slowdown == 1 ? noise(random) : shared); };
      group.add({.name = kRateName, .better = Better::kHigher, .values = {1e6 / noisy()}});
      for (const char* name : {"p50", "p99"})
        group.add({.name = name, .better = Better::kLower, .values = {1000 * noisy()}});
    }
  }
  return side;
}

double share_called_a_regression(const Trial& trial) {
  constexpr int kTrials = 400;
  std::mt19937_64 random(1);
  int called = 0;
  for (int round = 0; round < kTrials; ++round) {
    const Side before = simulate(trial, trial.old_repeats, 1, random);
    const Side after = simulate(trial, trial.new_repeats, trial.slowdown, random);
    called += compare(before, after, {trial.tolerance}).count(Verdict::kRegression) > 0 ? 1 : 0;
  }
  const double share = static_cast<double>(called) / kTrials;
  static int reported = 0;
  testing::Test::RecordProperty(fmt::format("share_{}", ++reported), fmt::format("{}", share));
  return share;
}

// With no tolerance, so that only the intervals hold the line.
TEST(Simulation, NoiseAloneIsARegressionInAtMostOneOfTwenty) {
  for (const Trial& trial : {Trial{.noise = 0.3, .tolerance = 0}, Trial{.steps = 14, .noise = 0.1, .tolerance = 0},
                             Trial{.steps = 4, .old_repeats = 2, .new_repeats = 2, .tolerance = 0},
                             Trial{.steps = 4, .old_repeats = 20, .new_repeats = 2, .tolerance = 0},
                             Trial{.steps = 4, .old_repeats = 10, .new_repeats = 1, .tolerance = 0},
                             Trial{.steps = 4, .stall_chance = 0.1, .tolerance = 0}}) {
    EXPECT_LE(share_called_a_regression(trial), 0.05)
        << trial.steps << " steps, " << trial.old_repeats << " and " << trial.new_repeats << " repeats";
  }
}

TEST(Simulation, WithoutRepeatsTheSameNoiseIsMistaken) {
  EXPECT_GT(share_called_a_regression({.steps = 14, .old_repeats = 1, .new_repeats = 1, .noise = 0.1}), 0.9);
}

TEST(Simulation, ASlowdownOfAFifthIsCaught) {
  for (const Trial& trial : {Trial{.old_repeats = 3, .new_repeats = 3, .noise = 0.02, .slowdown = 1.2},
                             Trial{.noise = 0.05, .slowdown = 1.2}, Trial{.steps = 14, .slowdown = 1.2},
                             Trial{.old_repeats = 10, .new_repeats = 10, .noise = 0.08, .slowdown = 1.2}}) {
    EXPECT_GE(share_called_a_regression(trial), 0.95) << trial.steps << " steps, noise " << trial.noise;
  }
}

}  // namespace
}  // namespace rackgauge::compare
