#include "bench/search/knee.h"
#include "support/errors.h"
#include "support/simulation.h"
#include "transport/registry.h"
#include "view/text/bench/chart.h"
#include "view/text/bench/explanations.h"
#include "view/text/bench/table.h"

namespace rackgauge {
namespace {

// A link that carries 100,000 operations of 100 bytes a second.
RunResult sweep(std::initializer_list<double> rates, Stall stall = {}, Nanos duration = 200 * kMillisecond) {
  RunResult run{.plan = {.workload = {.transport = transports().data()}, .sizes = {100}}};
  const Simulation simulation{{{.service = 10 * kMicrosecond, .stall = stall}}, paced(1, duration), {.tick = 20}};
  for (const double rate : rates) simulation.runner(run.steps)(StepRole::kSweep, rate);
  run.curves.push_back({.size = 100, .step_count = rates.size(), .knee = find_bend(run.steps).knee()});
  return run;
}

TEST(Table, ShowsTheTargetBesideTheAchievedRate) {
  EXPECT_THAT(table_row(1, sweep({200e3}).steps[0], {}),
              testing::ContainsRegex("200k +(100|99\\.[5-9])k .* saturated"));
}

TEST(Explanations, SayHowFarShortASaturatedStepFell) {
  EXPECT_THAT(explain_flags(sweep({10e3, 200e3}), {}),
              AllOf(HasSubstr("saturated (step 2):"), testing::ContainsRegex("50\\.[0-3]%[\n ]+short")));
}

TEST(Explanations, SayWhyTheResponseTimeExceedsTheServiceTime) {
  const std::string words = explain_flags(sweep({10e3}, {500 * kMillisecond, kSecond}, 2 * kSecond), {});
  EXPECT_THAT(words, testing::ContainsRegex("backlog: p99 is 98[0-9] ms from when an operation was due, but 10.. us"));
}

TEST(Explanations, WarnOfAVeryShortWindow) {
  EXPECT_THAT(explain_flags(sweep({50e3}, {}, 50 * kMillisecond), {}), HasSubstr("short window"));
  EXPECT_THAT(explain_flags(sweep({50e3}), {}), IsEmpty());
}

TEST(Chart, PutsTheKneeWhereItsRateAndLatencyAre) {
  const RunResult run = sweep({25e3, 50e3, 200e3});
  const std::string chart = draw_chart(run, run.curves[0], {});
  // The axis is 68 columns long and ends at capacity.
  EXPECT_THAT(chart, HasSubstr("10.0 us |" + std::string(17, ' ') + 'o' + std::string(16, ' ') + "K\n"));
  EXPECT_THAT(chart, Not(HasSubstr("\x1b")));
  EXPECT_THAT(draw_chart(run, run.curves[0], {.colour = true}), HasSubstr("\x1b[32mK"));
}

TEST(Chart, NeedsTwoPoints) {
  const RunResult run = sweep({25e3});
  EXPECT_THAT(draw_chart(run, run.curves[0], {}), IsEmpty());
}

}  // namespace
}  // namespace rackgauge
