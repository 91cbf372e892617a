#include "base/json/codec.h"
#include "result/bench/knee.h"
#include "support/errors.h"
#include "support/simulation.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge {
namespace {

using testing::ContainsRegex;

// A link that carries 100,000 operations of 100 bytes a second.
BenchResult sweep(const std::vector<double>& rates, Stall stall = {}, Nanos duration = 200 * kMillisecond) {
  BenchResult run{.plan = {.sizes_bytes = {100}, .sweep = rates}};
  const Simulation simulation{{{.service = 10 * kMicrosecond, .stall = stall}}, paced(1, duration), {.tick = 20}};
  for (const double rate : rates) simulation.runner(run.steps)(StepRole::kSweep, rate);
  Curve& curve = run.curves.emplace_back(Curve{.size = 100, .step_count = rates.size()});
  if (const std::optional<size_t> knee = find_bend(run.steps).knee()) curve.knee = CurveMarker::at(run.steps, *knee);
  analyse(run);
  return run;
}

std::string printed(const BenchResult& run) {
  std::string text;
  const Sink append = [&](std::string_view piece) { text += piece; };
  Terminal terminal{.print = append, .warn = append};
  print(run, terminal);
  return text;
}

BenchResult read_saved(std::string_view json) {
  auto run = from_json<BenchResult>(json);
  complete_saved(run);
  return run;
}

TEST(Table, ShowsTheTargetBesideTheAchievedRate) {
  EXPECT_THAT(printed(sweep({200e3})), ContainsRegex("200k +(100|99\\.[5-9])k [^\n]* saturated"));
}

TEST(BenchViews, TheTerminalAndThePageNameTheSameFocusStep) {
  const auto expect_focus = [](const BenchResult& run, FocusStep::Reason reason, size_t number, const char* line) {
    EXPECT_EQ(run.focus.value().reason, reason);
    EXPECT_THAT(printed(run), ContainsRegex(fmt::format(fmt::runtime(line), number)));
    EXPECT_THAT(html::report_of_bench(run),
                HasSubstr(fmt::format(R"(<dt>step</dt><dd><a class="view" href="#run1-step{}">)", number)));
  };
  expect_focus(sweep({25e3, 50e3, 200e3}), FocusStep::Reason::kKnee, 2, "Knee: [^\n]*step {}");
  // The step with the worst p99 is not the one with the highest bandwidth.
  BenchResult flat = sweep({25e3, 50e3, 40e3});
  flat.steps[0].response_ns->p99 = 1e6;
  analyse(flat);
  expect_focus(flat, FocusStep::Reason::kHighestBandwidth, 2, "Highest bandwidth: [^\n]*step {}");
  flat.plan.require = {Requirement::parse("p99<500us")};
  analyse(flat);
  expect_focus(flat, FocusStep::Reason::kMissedLimit, 1, "limit-missed.: step {} ");
  expect_focus(sweep({25e3, 25e3, 25e3}), FocusStep::Reason::kOnlyLoad, 2, "median of 3 repeats[^\n]*step {}");
}

TEST(BenchViews, ThePageExplainsAFlagInTheTerminalsWords) {
  const BenchResult run = sweep({10e3, 200e3}, {}, 50 * kMillisecond);
  ASSERT_EQ(run.explanations.size(), 3U);
  for (const Explanation& explanation : run.explanations) {
    EXPECT_THAT(printed(run), HasSubstr(explanation.text.substr(0, 40)));
    EXPECT_THAT(html::report_of_bench(run), HasSubstr(explanation.name + ": " + explanation.text));
  }
}

TEST(BenchViews, ASavedResultShowsAsItsRunDid) {
  BenchResult run = sweep({25e3, 50e3, 200e3});
  run.plan.require = {Requirement::parse("p99.5<1ms")};
  analyse(run);
  const BenchResult saved = read_saved(to_json(run));
  EXPECT_EQ(to_json(saved), to_json(run));
  EXPECT_EQ(printed(saved), printed(run));
  EXPECT_EQ(html::report_of_bench(saved), html::report_of_bench(run));
}

TEST(BenchViews, RowsArePrintedOnceAsTheResultGrows) {
  const BenchResult whole = sweep({25e3, 50e3});
  BenchResult growing = whole;
  std::string text;
  Terminal terminal{.print = [&](std::string_view piece) { text += piece; }, .result_is_final = false};
  growing.steps.pop_back();
  print(growing, terminal);
  terminal.result_is_final = true;
  print(whole, terminal);
  EXPECT_EQ(text, printed(whole));
}

TEST(SavedBench, WithoutAnOutcomeItCanFailButNotPass) {
  const auto outcome_with = [](std::string_view keys) {
    return read_saved(fmt::format(R"({{"steps": [{{"ops_per_s": 100}}], {}}})", keys)).outcome;
  };
  EXPECT_EQ(outcome_with(R"("plan": {"require": ["rate>50"]})"), std::nullopt);
  EXPECT_EQ(outcome_with(R"("plan": {"require": ["rate>500"]})"), Outcome::kFail);
  EXPECT_EQ(outcome_with(R"("plan": {"require": ["bw>1MB/s"]})"), Outcome::kInconclusive);
  EXPECT_EQ(outcome_with(R"("missed": [{"step": 0, "require": "rate>50"}])"), Outcome::kFail);
  EXPECT_EQ(outcome_with(R"("plan": {"require": ["rate>500"]}, "outcome": "pass")"), Outcome::kPass);
}

TEST(SavedBench, WhatItLacksOrGetsWrongIsShownAsUnknown) {
  const BenchResult run = read_saved(
      R"({"steps": [{"bytes_per_s": -1}, {"ops_per_s": 1e300}], "knee": {"step": 7}, "focus": {"step": 7},
          "explained_step": 7, "missed": [{"step": 7}], "curves": [{"first_step": 1, "step_count": 7}]})");
  EXPECT_THAT(printed(run), AllOf(ContainsRegex("\n +2 +- +unpaced( +-){6}\n"), Not(HasSubstr("nan"))));
  EXPECT_THAT(html::report_of_bench(run), Not(HasSubstr(">nan")));
}

TEST(Explanations, SayHowFarShortASaturatedStepFell) {
  EXPECT_THAT(printed(sweep({10e3, 200e3})),
              AllOf(HasSubstr("saturated (step 2):"), testing::ContainsRegex("50\\.[0-3]%[\n ]+short")));
}

TEST(Explanations, SayWhyTheResponseTimeExceedsTheServiceTime) {
  const std::string words = printed(sweep({10e3}, {500 * kMillisecond, kSecond}, 2 * kSecond));
  EXPECT_THAT(words, testing::ContainsRegex("backlog: p99 is 98[0-9] ms from when an operation was due, but 10.. us"));
}

TEST(Explanations, WarnOfAVeryShortWindow) {
  EXPECT_THAT(printed(sweep({50e3}, {}, 50 * kMillisecond)), HasSubstr("short window"));
  EXPECT_THAT(sweep({50e3}).explanations, IsEmpty());
}

TEST(Chart, PutsTheKneeWhereItsRateAndLatencyAre) {
  const BenchResult run = sweep({25e3, 50e3, 200e3});
  const std::string chart = draw_chart(run, run.curves[0], {});
  // The axis is 68 columns long and ends at capacity.
  EXPECT_THAT(chart, HasSubstr("10.0 us |" + std::string(17, ' ') + 'o' + std::string(16, ' ') + "K\n"));
  EXPECT_THAT(chart, Not(HasSubstr("\x1b")));
  EXPECT_THAT(draw_chart(run, run.curves[0], {.colour = true}), HasSubstr("\x1b[32mK"));
}

TEST(Chart, NeedsTwoPoints) {
  const BenchResult run = sweep({25e3});
  EXPECT_THAT(draw_chart(run, run.curves[0], {}), IsEmpty());
}

}  // namespace
}  // namespace rackgauge
