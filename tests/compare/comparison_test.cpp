#include "compare/comparison.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <numbers>
#include <random>

#include "compare/side.h"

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

Figure figure_of(const std::vector<double>& values, Better better = Better::kLower) {
  Figure figure{.name = "figure", .better = better};
  for (const double value : values) figure.repeats.push_back({value});
  return figure;
}

Side side_of(const Figure& figure) {
  Side side{.kind = "bench"};
  side.groups[{.size = 64, .threads = 1}].add(figure);
  return side;
}

using Codes = std::vector<std::string>;
using Judged = std::pair<Outcome, Codes>;

Judged judged(const Side& before, const Side& after, const Rules& rules = {}) {
  const Judgement judgement = compare(before, after, rules).judgement;
  Codes codes;
  for (const Finding& finding : judgement.findings) codes.push_back(finding.code);
  return {*judgement.outcome, codes};
}

Judged judged(const Figure& before, const Figure& after) { return judged(side_of(before), side_of(after)); }

const Judged kSound = {Outcome::kPass, {}};

TEST(Change, IsARatioOfGeometricMeans) {
  // In base 2 the logarithms are 0 1 2 and 1 2 3, each with variance 1. One-sided t at 2 degrees of freedom is 2.920.
  const Change change = estimate_change(figure_of({1, 2, 4}), figure_of({2, 4, 8}), 0.05);
  EXPECT_NEAR(change.before, 2, 1e-12);
  EXPECT_NEAR(change.share, 1, 1e-12);
  EXPECT_NEAR(std::log2(1 + change.interval->low), 1 - 2.920 * std::sqrt(2.0 / 3), 0.001);
  EXPECT_NEAR(std::log2(1 + change.interval->high), 1 + 2.920 * std::sqrt(2.0 / 3), 0.001);
}

TEST(Change, ALoneMeasurementIsHeldAgainstAPredictionLimit) {
  const Change change = estimate_change(figure_of({1, 2, 4}), figure_of({2}), 0.05);
  EXPECT_NEAR(std::log2(1 + change.proven), -2.920 * std::sqrt(1 + 1.0 / 3), 0.001);
  EXPECT_FALSE(estimate_change(figure_of({1}), figure_of({2}), 0.05).interval);
}

TEST(Change, ZerosHaveNoLogarithm) {
  EXPECT_EQ(estimate_change(figure_of({0}), figure_of({0}), 0.05).share, 0);
  EXPECT_EQ(estimate_change(figure_of({4}), figure_of({0}), 0.05).share, -1);
  EXPECT_EQ(estimate_change(figure_of({0}), figure_of({4}), 0.05).share, HUGE_VAL);
  EXPECT_EQ(estimate_change(figure_of({0, 4}), figure_of({3, 3}), 0.05).share, 0.5);
}

TEST(Change, ARareCountMayMoveByThreeDeviations) {
  const double limit = poisson_limit(100, 1);
  EXPECT_NEAR(limit - 100, 3 * std::sqrt(limit + 100), 1e-9);
  Figure few = figure_of({1});
  few.is_rare_event = true;
  EXPECT_EQ(judged(few, figure_of({9})), kSound);
  EXPECT_EQ(judged(few, figure_of({20})).first, Outcome::kFail);
}

TEST(Verdict, AnErraticLinkIsARegression) {
  const Judged erratic = {Outcome::kFail, {"erratic"}};
  const Figure rates = figure_of({1430, 1425, 1440, 1410, 1435}, Better::kHigher);
  EXPECT_EQ(judged(rates, figure_of({1430, 774, 29, 29, 29}, Better::kHigher)), erratic);
  EXPECT_EQ(judged(rates, figure_of({1430, 1430, 1430, 1430, 0}, Better::kHigher)), erratic);
  const Figure times = figure_of({100, 110, 95, 105, 90});
  EXPECT_EQ(judged(times, figure_of({150, 200, 300, 1000, 5000})), erratic);
  // The geometric mean of these is the old one.
  EXPECT_EQ(judged(times, figure_of({25, 400, 25, 400, 100})), erratic);
}

TEST(Verdict, WhatWasAlwaysErraticIsNoRegression) {
  std::vector<double> times(20, 100);
  times.back() = 5000;
  EXPECT_EQ(judged(figure_of(times), figure_of(times)), kSound);
}

TEST(Verdict, ALargeChangeWithinTheNoiseIsInconclusive) {
  const Figure noisy = figure_of({100, 200, 400});
  EXPECT_EQ(judged(noisy, figure_of({120, 240, 480})), kSound);
  EXPECT_EQ(judged(noisy, figure_of({200, 400, 800})), Judged(Outcome::kInconclusive, {"noisy"}));
}

TEST(Verdict, OneMuchWorseRepeatIsNoPassThoughTheMeanHolds) {
  EXPECT_EQ(judged(figure_of({100, 200, 400}), figure_of({50, 200, 800})), Judged(Outcome::kInconclusive, {"noisy"}));
}

TEST(Verdict, OneBurstOfRareEventsIsNoFinding) {
  Figure switches = figure_of({3, 4, 3, 5, 4});
  switches.is_rare_event = true;
  EXPECT_EQ(judged(switches, figure_of({4, 3, 40, 4, 5})), kSound);
}

TEST(Verdict, OnlyAddedAndShortStallsExcuseAChange) {
  const auto single = [](Repeat repeat) {
    return Figure{.name = "p50", .better = Better::kLower, .repeats = {repeat}};
  };
  const Figure calm = single({100, 10, 10, 10});
  EXPECT_EQ(judged(calm, single({1000, 900, 900, 10})), kSound);
  EXPECT_EQ(judged(calm, single({1000, 900, 300, 10})), Judged(Outcome::kInconclusive, {"busy-host"}));
  EXPECT_EQ(judged(calm, single({1000, 300, 300, 10})), Judged(Outcome::kFail, {"regression"}));
  EXPECT_EQ(judged(single({100, 90, 90, 50}), single({200, 90, 90, 50})), Judged(Outcome::kInconclusive, {"noisy"}));
}

TEST(Verdict, RepeatsProveWhatOneRunCannot) {
  const auto repeated = [](double value, size_t count) {
    return Figure{.name = "p50", .better = Better::kLower, .repeats = std::vector(count, Repeat{value, 30, 30, 30})};
  };
  EXPECT_EQ(judged(repeated(100, 1), repeated(115, 1)), kSound);
  EXPECT_EQ(judged(repeated(100, 3), repeated(115, 3)).first, Outcome::kFail);
}

TEST(Verdict, BrokenRunsNeverPass) {
  const Side whole = side_of(figure_of({100}));
  const auto with = [&](std::vector<std::string> Side::*names) {
    Side side = whole;
    side.*names = {"run"};
    return side;
  };
  EXPECT_EQ(judged(whole, whole), kSound);
  EXPECT_EQ(judged(whole, with(&Side::failed)), Judged(Outcome::kFail, {"run-failed"}));
  EXPECT_EQ(judged(whole, with(&Side::command_failed)), Judged(Outcome::kFail, {"command-failed"}));
  EXPECT_EQ(judged(whole, with(&Side::interrupted)), Judged(Outcome::kInconclusive, {"run-interrupted"}));
  EXPECT_EQ(judged(whole, with(&Side::cut_short)), Judged(Outcome::kInconclusive, {"missing-repeats"}));
  for (const auto names : {&Side::failed, &Side::command_failed, &Side::interrupted})
    EXPECT_EQ(judged(with(names), whole), Judged(Outcome::kInconclusive, {"broken-baseline"}));
}

double any_between(double low, double high) {
  constexpr int kSteps = 1000;
  return low *
         std::pow(high / low, *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, kSteps + 1)) / double{kSteps});
}

TEST(Property, AWorseRepeatNeverGivesABetterOutcome) {
  EXPECT_TRUE(rc::check([] {
    const Better better = *rc::gen::element(Better::kHigher, Better::kLower);
    const bool knows_noise = *rc::gen::arbitrary<bool>();
    const auto any_figure = [&] {
      Figure figure{.name = "figure", .better = better};
      const double width = any_between(1.001, 3);
      for (auto count = static_cast<int>(any_between(1, 8)); count > 0; --count) {
        Repeat& repeat = figure.repeats.emplace_back(Repeat{any_between(100, 100 * width)});
        if (!knows_noise) continue;
        repeat.allowance = any_between(1, 60);
        repeat.excused = repeat.allowance * any_between(0.1, 1);
        repeat.scatter = any_between(1, 60);
      }
      return figure;
    };
    const Figure before = any_figure();
    Figure after = any_figure();
    Outcome outcome = judged(before, after).first;
    for (int round = 0; round < 20; ++round) {
      const double factor = any_between(1, 2);
      const size_t index = *rc::gen::inRange<size_t>(0, after.repeats.size());
      after.repeats[index].value *= better == Better::kLower ? factor : 1 / factor;
      const Outcome next = judged(before, after).first;
      RC_ASSERT(static_cast<int>(next) >= static_cast<int>(outcome));
      outcome = next;
    }
  }));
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
  double stall_chance = 0;  // Of a repeat that a measured stall of a host makes three times as slow.
  double slowdown = 1;      // Of the first step.
  double tolerance = 0.05;
};

Side simulate(const Trial& trial, int repeats, double slowdown, std::mt19937_64& random) {
  std::lognormal_distribution<double> noise(0, trial.noise);
  std::bernoulli_distribution stalls(trial.stall_chance);
  Side side{.kind = "bench"};
  for (int step = 0; step < trial.steps; ++step) {
    Group& group = side.groups[{.size = 64U + step, .threads = 1}];
    for (int repeat = 0; repeat < repeats; ++repeat) {
      const double stall = stalls(random) ? 3 : 1;
      // The worst of each case: noise gets three chances to pass for a regression, and a slowdown only one to show.
      const double shared = noise(random);
      const auto noisy = [&] { return (step == 0 ? slowdown : 1) * (trial.slowdown == 1 ? noise(random) : shared); };
      const auto stalled = [](double calm, double value) {
        return Repeat{value, std::abs(value - calm), std::abs(value - calm)};
      };
      const double rate = 1e6 / noisy();
      group.add({.name = kRateName, .better = Better::kHigher, .repeats = {stalled(rate, rate / stall)}});
      for (const char* name : {"p50", "p99"}) {
        const double time = 1000 * noisy();
        group.add({.name = name, .better = Better::kLower, .repeats = {stalled(time, time * stall)}});
      }
    }
  }
  return side;
}

std::map<Outcome, double> shares_of_outcomes(const Trial& trial) {
  constexpr int kTrials = 400;
  std::mt19937_64 random(1);
  std::map<Outcome, double> shares;
  for (int round = 0; round < kTrials; ++round) {
    const Side before = simulate(trial, trial.old_repeats, 1, random);
    const Side after = simulate(trial, trial.new_repeats, trial.slowdown, random);
    shares[*compare(before, after, {trial.tolerance}).judgement.outcome] += 1.0 / kTrials;
  }
  static int reported = 0;
  testing::Test::RecordProperty(
      fmt::format("shares_{}", ++reported),
      fmt::format("pass {:.4f}, fail {:.4f}", shares[Outcome::kPass], shares[Outcome::kFail]));
  return shares;
}

// With no tolerance, so that only the intervals hold the line.
TEST(Simulation, NoiseAloneIsARegressionInAtMostOneOfTwenty) {
  for (const Trial& trial : {Trial{.noise = 0.3, .tolerance = 0}, Trial{.steps = 14, .noise = 0.1, .tolerance = 0},
                             Trial{.steps = 4, .old_repeats = 2, .new_repeats = 2, .tolerance = 0},
                             Trial{.steps = 4, .old_repeats = 20, .new_repeats = 2, .tolerance = 0},
                             Trial{.steps = 4, .old_repeats = 10, .new_repeats = 1, .tolerance = 0},
                             Trial{.steps = 4, .stall_chance = 0.1, .tolerance = 0}}) {
    EXPECT_LE(shares_of_outcomes(trial)[Outcome::kFail], 0.05)
        << trial.steps << " steps, " << trial.old_repeats << " and " << trial.new_repeats << " repeats";
  }
}

TEST(Simulation, AFifthLessBandwidthIsCaught) {
  for (const Trial& trial : {Trial{.old_repeats = 3, .new_repeats = 3, .noise = 0.02, .slowdown = 1.25},
                             Trial{.noise = 0.05, .slowdown = 1.25}, Trial{.steps = 14, .slowdown = 1.25},
                             Trial{.old_repeats = 10, .new_repeats = 10, .noise = 0.08, .slowdown = 1.25}}) {
    std::map<Outcome, double> shares = shares_of_outcomes(trial);
    EXPECT_GE(shares[Outcome::kFail], 0.9) << trial.steps << " steps, noise " << trial.noise;
    EXPECT_LE(shares[Outcome::kPass], 0.02) << trial.steps << " steps, noise " << trial.noise;
  }
}

}  // namespace
}  // namespace rackgauge::compare
