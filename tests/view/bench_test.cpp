#include "base/json/codec.h"
#include "result/bench/knee.h"
#include "support/errors.h"
#include "support/simulation.h"
#include "view/csv/csv.h"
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

// A step of 1,000 bytes that carried its rate. The whole p99 is 100 times the median, and the quiet one twice.
StepResult made_step(double rate, double median, std::optional<double> carried = {}) {
  StepResult step{.request = {.role = StepRole::kSweep, .size = 1000, .rate = rate},
                  .threads = 1,
                  .window = kSecond,
                  .ops = static_cast<uint64_t>(carried.value_or(rate)),
                  .offered_rate = rate,
                  .response_ns = Percentiles{.p50 = median, .p99 = 100 * median}};
  step.update_rates();
  if (carried) {
    step.flags = {Flag::kSaturated};
  } else {
    step.quiet = Quiet{.share = 0.8, .ops = step.ops / 2, .response_ns = {.p50 = median, .p99 = 2 * median}};
  }
  return step;
}

// Over a network: an unpaced step, an overload, and three rates out of order, with the knee at the highest.
BenchResult automatic_sweep() {
  BenchResult run{.plan = {.transport = "tcp", .crosses_network = true, .sizes_bytes = {1000}, .sweep = "auto"}};
  run.steps = {made_step(100e3, 1e6), made_step(120e3, 1e9, 100e3), made_step(75e3, 20e3), made_step(25e3, 10e3),
               made_step(50e3, 10e3)};
  run.steps[0].request = {.role = StepRole::kPeak, .size = 1000};
  run.steps[0].update_rates();
  Curve& curve = run.curves.emplace_back(Curve{.size = 1000, .step_count = 5, .knee = CurveMarker::at(run.steps, 2)});
  curve.knee->ops_per_s_low = 70e3;
  curve.knee->ops_per_s_high = 90e3;
  analyse(run);
  return run;
}

// The number of each row in the tables of steps.
std::vector<int> rows_in(const std::string& text) {
  std::vector<int> numbers;
  for (const std::string_view line : split(text, '\n')) {
    if (testing::Value(std::string(line), ContainsRegex("^[0-9]+ +[0-9]+ (B|KiB) ")))
      numbers.push_back(std::stoi(std::string(line)));
  }
  return numbers;
}

// What a command prints, if its result grows by a step at a time, and a curve arrives with the next size's first step.
std::string printed_as_it_grew(const BenchResult& whole) {
  std::string text;
  Terminal terminal{.print = [&](std::string_view piece) { text += piece; }, .result_is_final = false};
  BenchResult growing{.plan = whole.plan};
  for (const StepResult& step : whole.steps) {
    for (const Curve& curve : whole.curves) {
      if (curve.last_step() + 1 == growing.steps.size()) growing.curves.emplace_back(curve).peak.reset();
    }
    growing.steps.push_back(step);
    print(growing, terminal);
  }
  terminal.result_is_final = true;
  print(whole, terminal);
  return text;
}

std::string written(void (*write)(const BenchResult&, const Sink&), const BenchResult& run) {
  std::string text;
  write(run, [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(Table, OfAnAutomaticSweepIsPrintedOnceInOrderOfRate) {
  const std::string text = printed(automatic_sweep());
  EXPECT_THAT(rows_in(text), testing::ElementsAre(4, 5, 3, 2, 1));
  EXPECT_THAT(text, ContainsRegex("75.0k +600 Mbit/s +20.0 us +2.00 ms +- +- +20.0 us +40.0 us +80% +<- knee\n"));
  EXPECT_THAT(text, ContainsRegex("1.00 s +100 s( +-){5} +saturated\n"));
  EXPECT_THAT(text, Not(ContainsRegex("[^\n]{113}")));
}

TEST(Table, OfAListedSweepIsRepeatedOnlyIfItRanOutOfOrder) {
  EXPECT_THAT(rows_in(printed(sweep({25e3, 50e3}))), testing::ElementsAre(1, 2));
  EXPECT_THAT(rows_in(printed(sweep({50e3, 25e3}))), testing::ElementsAre(1, 2, 2, 1));
}

TEST(BenchViews, APeakThatOnlySetsTheRateDoesNotStandForTheRun) {
  BenchResult run = automatic_sweep();
  run.plan.sweep.reset();
  run.plan.share_of_peak = 0.5;
  run.steps = {run.steps.front(), run.steps.back()};
  run.curves.clear();
  analyse(run);
  EXPECT_EQ(run.focus.value().step, 1U);
  EXPECT_THAT(printed(run),
              AllOf(HasSubstr("at 50% of the peak"), ContainsRegex("\nquiet +- +- +10.0 us +- +20.0 us")));
}

TEST(Table, OfAnInterruptedSweepHasWhatFinished) {
  BenchResult run = automatic_sweep();
  run.curves.clear();
  run.unfinished_step = run.steps.back();
  run.steps.resize(1);
  run.status = Status::kInterrupted;
  analyse(run);
  EXPECT_THAT(rows_in(printed(run)), testing::ElementsAre(1, 2));
}

TEST(Table, ShowsBothDirectionsApart) {
  BenchResult run = automatic_sweep();
  run.steps[0].directions = {{RunEnd::kClient, 90'000, 90e3, 90e6}, {RunEnd::kServer, 10'000, 10e3, 10e6}};
  const std::string text = printed(run);
  EXPECT_THAT(text, ContainsRegex("client -> server +90.0k +720 Mbit/s[^\n]*\n +server -> client +10.0k +80.0 Mbit/s"));
  EXPECT_THAT(text,
              ContainsRegex("Peak: [^\n]*\n +client -> server [^\n]*720 Mbit/s; server -> client [^\n]*80.0 Mbit"));
}

TEST(Answer, ComesLastWithThePeakTheKneeAndTheOutcome) {
  BenchResult run = automatic_sweep();
  run.plan.require = {Requirement::parse("rate>1k")};
  analyse(run);
  const std::string text = printed(run);
  EXPECT_THAT(text.substr(text.rfind("\n\n")),
              testing::MatchesRegex("\n\nPeak: 100k ops/s[^\n]*800 Mbit/s[^\n]*step 1.\n"
                                    "Knee: 75.0k ops/s[^\n]*70.0k to 90.0k[^\n]*\n"
                                    "[^\n]*p99 2.00 ms; quiet p50 20.0 us, p99 40.0 us [^\n]*\nPASS: [^\n]*\n"));
  run.plan.crosses_network = false;
  EXPECT_THAT(printed(run), Not(HasSubstr("bit/s")));
}

TEST(Peak, IsTheMostCarriedButASoundUnpacedStepOutranksAnOverloadInTurns) {
  BenchResult run = automatic_sweep();
  run.steps[1].ops_per_s = 110e3;
  analyse(run);
  EXPECT_EQ(run.curves[0].peak_step(), 1U);
  run.steps[1].turns = 20;
  analyse(run);
  EXPECT_EQ(run.curves[0].peak_step(), 0U);
  run.steps[0].ops_per_s = 60e3;
  analyse(run);
  EXPECT_EQ(run.curves[0].peak_step(), 2U);
  run.steps[0].flags = {Flag::kBusyHost};
  analyse(run);
  EXPECT_EQ(run.curves[0].peak_step(), 1U);
  EXPECT_EQ(sweep({25e3, 200e3}).curves[0].peak_step(), 1U);
}

TEST(BenchViews, ASweepOfTwoSizesPrintsTheSameAsItGrowsAndAfterwards) {
  BenchResult run = automatic_sweep();
  for (StepResult step : automatic_sweep().steps) {
    step.request.size = 2048;
    run.steps.push_back(step);
  }
  run.curves.push_back({.size = 2048, .first_step = 5, .step_count = 5, .knee = CurveMarker::at(run.steps, 7)});
  for (const uint64_t repeat : {1, 2}) {
    run.plan.repeat = repeat;
    analyse(run);
    EXPECT_THAT(rows_in(printed(run)), testing::ElementsAre(4, 5, 3, 2, 1, 9, 10, 8, 7, 6));
    EXPECT_EQ(printed_as_it_grew(run), printed(read_saved(to_json(run))));
  }
}

TEST(Csv, EndsWithTheQuietFiguresAndTheCountsOfDatagrams) {
  const std::string text = written(write_csv, automatic_sweep());
  const std::vector<std::string_view> lines = split(text, '\n');
  EXPECT_THAT(std::string(lines[0]), ContainsRegex(",knee,flags,.*,quiet_share,quiet_ops,quiet_response_min_ns,"));
  EXPECT_THAT(std::string(lines[2]), testing::EndsWith(",saturated,1,,,,,,,,,,,,,,,,,,,"));
  EXPECT_THAT(std::string(lines[3]), testing::EndsWith(",0.8,37500,,,20000,,40000,,,,,,,,,,"));
}

TEST(IntervalLog, HasTurnsInTheOrderOfTime) {
  BenchResult run{.steps = {made_step(1, 1), made_step(2, 1)}};
  for (Nanos start = kSecond; StepResult & step : run.steps) {
    step.start_monotonic = step.start_unix = std::exchange(start, start + kSecond / 4);
    step.turns = 2;
    step.intervals = {{.start = 0, .length = kSecond / 10}, {.start = kSecond, .length = kSecond / 10}};
  }
  EXPECT_THAT(written(write_interval_log, run),
              ContainsRegex("Step 1[^\n]*\n0.000,0.100,[^\n]*\n..Step 2[^\n]*\n0.250,[^\n]*\n"
                            "..Step 1[^\n]*\n1.000,[^\n]*\n..Step 2[^\n]*\n1.250,"));
}

TEST(SavedBench, AbsurdQuietFiguresDirectionsAndBoundsAreUnknown) {
  const BenchResult run = read_saved(R"({"plan": {"transport": "verbs"}, "steps": [
      {"size_bytes": 8, "target_ops_per_s": 1, "ops_per_s": 1, "turns": 0, "host_delay_ns": -5,
       "quiet": {"share": 7, "response_ns": {"p50": 1e29, "p99": -1}},
       "directions": [{"from": "server", "ops_per_s": 1e300}, {"from": "client", "ops_per_s": 5}, {"from": "client"}]},
      {"size_bytes": 8, "target_ops_per_s": 2, "ops_per_s": 2, "quiet": {"response_ns": {"p50": 0}}}, {"quiet": {}}],
      "knee": {"ops_per_s": 1e29, "ops_per_s_low": 9, "ops_per_s_high": 3, "quiet": {"response_ns": {"p50": 1e300}}}})");
  const StepResult& step = run.steps[0];
  EXPECT_EQ(run.plan.crosses_network, true);
  EXPECT_EQ(step.turns, 1U);
  EXPECT_EQ(step.quiet.value().share, 0);
  EXPECT_EQ(step.quiet->response_ns.p99, std::nullopt);
  ASSERT_EQ(step.directions.size(), 2U);
  EXPECT_EQ(step.directions[0].bytes_per_s, 40);
  EXPECT_EQ(if_known(step.directions[1].ops_per_s), std::nullopt);
  EXPECT_FALSE(run.steps[2].quiet);
  EXPECT_EQ(run.knee.value().ops_per_s_low, std::nullopt);
  EXPECT_THAT(printed(run), AllOf(HasSubstr("Response time against"), Not(HasSubstr("nan"))));
  EXPECT_THAT(html::report_of_bench(run), Not(HasSubstr(">nan")));
}

TEST(SavedBench, AnEarlierReleasesDirectionsComeFromItsWorkers) {
  const BenchResult run = read_saved(R"({"plan": {"transport": "shm"}, "steps": [{"size_bytes": 10, "workers": [
      {"end": "client", "ops_per_s": 1}, {"end": "client", "ops_per_s": 2}, {"end": "server", "ops_per_s": 40}]}]})");
  EXPECT_EQ(run.plan.crosses_network, false);
  EXPECT_THAT(run.steps[0].directions, testing::ElementsAre(testing::Field(&DirectionResult::bytes_per_s, 30),
                                                            testing::Field(&DirectionResult::bytes_per_s, 400)));
}

TEST(Explanations, NameTheFlagThatMakesAStepLonger) {
  BenchResult run{.steps = {made_step(10, 1)}};
  run.steps[0].flags = {Flag::kFewSamples};
  analyse(run);
  EXPECT_THAT(run.explanations.at(0).text, HasSubstr(" --duration"));
  run.plan.sweep = "auto";
  analyse(run);
  EXPECT_THAT(run.explanations.at(0).text, HasSubstr("--sweep-duration"));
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
  expect_focus(flat, FocusStep::Reason::kHighestBandwidth, 2, "Peak: at least [^\n]*step {}");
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
  EXPECT_THAT(printed(run), AllOf(ContainsRegex("\n +2 +- +unpaced( +-){9}\n"), Not(HasSubstr("nan"))));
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
  EXPECT_THAT(chart, HasSubstr("10.0 us |" + std::string(17, ' ') + 'o' + std::string(16, '.') + "K"));
  EXPECT_THAT(chart, Not(HasSubstr("\x1b")));
  EXPECT_THAT(draw_chart(run, run.curves[0], {.colour = true}), HasSubstr("\x1b[32mK"));
}

TEST(Chart, FitsTheQuietLinesAndLeavesTheOverloadAtTheTopEdge) {
  const BenchResult run = automatic_sweep();
  const std::string chart = draw_chart(run, run.curves[0], {});
  // The lines reach 40 us. The whole p99, of 1 ms and more, may stretch the scale only to ten times that.
  EXPECT_THAT(chart, ContainsRegex("higher \\| {17}\\+ {16}\\+ {16}\\+ {16}\\^\n +500 us \\|"));
  EXPECT_THAT(chart, ContainsRegex("20.0 us \\| {17}\\*\\.{16}\\*.*K"));
  EXPECT_THAT(chart, ContainsRegex("10.0 us \\| {17}o\\.{16}o"));
  // 70% and 90% of 68 columns are 48 and 61.
  EXPECT_THAT(chart, ContainsRegex("\\+['-]{48}={14}['-]{7}\n.* 800 Mbit/s\n"));
}

TEST(Chart, KeepsTheQuietLinesOfAHostThatWasTooBusyToKeepUp) {
  BenchResult run = automatic_sweep();
  const std::string calm = draw_chart(run, run.curves[0], {});
  for (StepResult& step : run.steps) step.flags = {Flag::kSaturated, Flag::kBusyHost};
  EXPECT_EQ(draw_chart(run, run.curves[0], {}), calm);
}

TEST(Chart, PutsAKneeWithoutQuietFiguresAtItsWholeMedian) {
  BenchResult run = automatic_sweep();
  run.steps[2].quiet.reset();
  run.curves[0].knee->response_ns->p50 = 100e3;
  EXPECT_THAT(draw_chart(run, run.curves[0], {}), ContainsRegex("100 us \\|[^\n]{51}K"));
}

TEST(Chart, NeedsTwoPoints) {
  const BenchResult run = sweep({25e3});
  EXPECT_THAT(draw_chart(run, run.curves[0], {}), IsEmpty());
}

}  // namespace
}  // namespace rackgauge
