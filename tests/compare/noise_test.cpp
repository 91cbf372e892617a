// Single runs over a simulated link, saved and read back as compare reads real ones.
#include "compare/noise.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "compare/comparison.h"
#include "stats/hdr_encoding.h"
#include "stats/histogram.h"
#include "support/scratch_folder.h"

namespace rackgauge::compare {
namespace {

using Json = nlohmann::json;

constexpr double kMs = 1e6;
constexpr double kIntervalNs = 100 * kMs;
constexpr int kIntervals = 10;
constexpr double kWindowNs = kIntervals * kIntervalNs;

// One operation at a time, unpaced. Each takes 2 ms, give or take 1%.
struct LinkRun {
  double slowdown = 1;
  double fault_start_ns = 0;
  double fault_length_ns = HUGE_VAL;
  double stall_chance = 0;  // That the client is descheduled during an operation.
  double stall_ns = 4 * kMs;
  uint64_t seed = 1;
};

// When an operation that needs `work_ns` of a sound link ends.
double end_of(const LinkRun& run, double start, double work_ns) {
  const double before = std::clamp(run.fault_start_ns - start, 0.0, work_ns);
  const double fault_left = std::max(run.fault_start_ns + run.fault_length_ns - (start + before), 0.0);
  const double during = std::min(work_ns - before, fault_left / run.slowdown);
  return start + work_ns + during * (run.slowdown - 1);
}

Side side_of_run(const LinkRun& run) {
  std::mt19937_64 random(run.seed);
  std::uniform_real_distribution<double> chance;
  Histogram histogram;
  std::array<int, kIntervals> counts{};
  std::array<double, kIntervals> maxima{};
  Json stalls = Json::array();
  double waited_ns = 0;
  double now = 0;
  while (now < kWindowNs) {
    const double start = now;
    now = end_of(run, now, 2 * kMs * (0.99 + 0.02 * chance(random)));
    if (chance(random) < run.stall_chance) {
      now += run.stall_ns;
      waited_ns += run.stall_ns;
      stalls.push_back({{"cause", "client"}, {"length_ns", run.stall_ns}});
    }
    histogram.record(std::llround(now - start));
    const int index = std::min(static_cast<int>(now / kIntervalNs), kIntervals - 1);
    ++counts[index];
    maxima[index] = std::max(maxima[index], now - start);
  }
  const Distribution times = histogram.take();
  Json step = {{"ops", times.count()},
               {"window_s", now / 1e9},
               {"ops_per_s", 1e9 * static_cast<double>(times.count()) / now},
               {"response_ns", {{"p50", times.percentile(50)}, {"p99", times.percentile(99)}, {"max", times.max()}}}};
  step["histograms"]["response_ns"] = encode_hdr(times);
  step["counters"]["client"]["run_queue_wait_ns"] = waited_ns;
  step["tail"]["stalls"] = stalls;
  for (int index = 0; index < kIntervals; ++index)
    step["intervals"].push_back({{"ops_per_s", 1e9 * counts[index] / kIntervalNs}, {"p99_ns", maxima[index]}});
  const Json document = {{"schema", "rackgauge.bench/1"}, {"steps", Json::array({step})}};
  return read_side(SavedFile(ScratchFolder().write("result.json", document.dump())));
}

Outcome outcome_of(const LinkRun& before, const LinkRun& after) {
  return *compare(side_of_run(before), side_of_run(after), {}).judgement.outcome;
}

TEST(SingleRuns, ShortStallsOfAHostAreNoFindingThoughTheyTripleTheTail) {
  const Comparison comparison = compare(side_of_run({}), side_of_run({.stall_chance = 0.1, .seed = 2}), {});
  EXPECT_NEAR(comparison.rows.back().change->share, 2, 0.05);
  EXPECT_EQ(comparison.judgement.outcome, Outcome::kPass);
  EXPECT_TRUE(comparison.judgement.findings.empty());
}

TEST(SingleRuns, AFifthLessBandwidthIsCaughtBesideStalls) {
  for (const double old_chance : {0.0, 0.2}) {
    for (const double new_chance : {0.0, 0.2}) {
      EXPECT_EQ(outcome_of({.stall_chance = old_chance}, {.slowdown = 1.25, .stall_chance = new_chance, .seed = 2}),
                Outcome::kFail)
          << old_chance << " and " << new_chance;
    }
  }
}

TEST(SingleRuns, StarvedAndFrozenHostsDoNotPass) {
  EXPECT_EQ(outcome_of({}, {.stall_chance = 0.3, .stall_ns = 30 * kMs}), Outcome::kInconclusive);
  EXPECT_EQ(outcome_of({}, {.stall_chance = 0.02, .stall_ns = 400 * kMs}), Outcome::kFail);
}

TEST(SingleRuns, OneLongStallOfAHostIsNeitherPassedNorBlamedOnTheLink) {
  Side stalled = side_of_run({});
  stalled.groups.begin()->second.add({.name = "max", .repeats = {{200 * kMs, 199 * kMs, 25 * kMs}}});
  const Judgement judgement = compare(side_of_run({}), stalled, {}).judgement;
  EXPECT_EQ(judgement.outcome, Outcome::kInconclusive);
  EXPECT_NE(judgement.find("busy-host"), nullptr);
}

TEST(SingleRuns, AnOutageThatMissesThePercentilesIsARegression) {
  const LinkRun outage{.slowdown = 1e6, .fault_start_ns = 500 * kMs, .fault_length_ns = 40 * kMs};
  const Comparison comparison = compare(side_of_run({}), side_of_run(outage), {});
  EXPECT_EQ(comparison.count(Verdict::kSame), 3);
  EXPECT_EQ(comparison.rows.back().before.name, "max");
  EXPECT_NE(comparison.judgement.find("erratic"), nullptr);
}

TEST(SingleRuns, ALongerOrWorseFaultNeverGivesABetterOutcome) {
  EXPECT_TRUE(rc::check([] {
    const auto any = [](int low, int high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high)); };
    const double stall_chance = 0.01 * any(0, 10);
    const Side before = side_of_run({.stall_chance = stall_chance});
    LinkRun run{.slowdown = 1 + 0.01 * any(0, 100),
                .fault_start_ns = any(0, 500) * kMs,
                .fault_length_ns = any(60, 500) * kMs,
                .stall_chance = stall_chance,
                .seed = 2};
    const auto rank = [&] { return static_cast<int>(*compare(before, side_of_run(run), {}).judgement.outcome); };
    const int first = rank();
    (any(0, 2) == 0 ? run.slowdown : run.fault_length_ns) *= any(2, 50);
    RC_ASSERT(rank() >= first);
  }));
}

Distribution times_of(std::initializer_list<std::pair<uint64_t, uint64_t>> values_and_counts) {
  Histogram histogram;
  for (const auto& [value, count] : values_and_counts) histogram.record(value, count);
  return histogram.take();
}

TEST(Noise, AStallThatTheQueueBridgedExcusesNoRate) {
  const StepRecord step{.ops_per_s = 800, .response = times_of({{1000, 100}}), .host_stall_share = 0.4};
  EXPECT_EQ(rate_repeat(step).allowance, 0);
}

TEST(Noise, APacedRateThatIsLowAllAlongIsNotExcused) {
  StepRecord step{.ops_per_s = 800, .target_ops_per_s = 1000, .interval_rates = {800, 800}, .host_stall_share = 0.4};
  EXPECT_EQ(rate_repeat(step).allowance, 0);
  step.interval_rates = {1000, 600};
  EXPECT_NEAR(rate_repeat(step).allowance, 200, 1e-6);
}

TEST(Noise, AKneeMayBeHigherIfStallsBentTheStepAboveIt) {
  const StepRecord flat{.ops_per_s = 500, .target_ops_per_s = 500, .response = times_of({{100, 1000}})};
  StepRecord bent{.ops_per_s = 700, .target_ops_per_s = 700, .response = times_of({{100, 200}, {2000, 800}})};
  const std::array<const StepRecord*, 2> curve = {&flat, &bent};
  EXPECT_EQ(search_repeat(Search::kKnee, 500, &flat, curve).allowance, 0);
  bent.host_stall_share = 0.3;
  bent.longest_host_stall_ns = 2000;
  EXPECT_EQ(search_repeat(Search::kKnee, 500, &flat, curve).allowance, 200);
}

}  // namespace
}  // namespace rackgauge::compare
