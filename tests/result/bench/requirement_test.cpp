#include "result/bench/requirement.h"

#include "bench/conclude_step.h"
#include "stats/histogram.h"
#include "support/errors.h"

namespace rackgauge {
namespace {

// 2,000 operations of 1,000 bytes in 2 s, each taking 1 us.
StepResult known_step() {
  Histogram histogram;
  histogram.record(1000, 2000);
  StepResult step{.request = {.size = 1000}, .window = 2 * kSecond, .ops = 2000};
  step.update_rates();
  set_latencies(step, {.response = histogram.take()});
  return step;
}

TEST(Requirement, ComparesEachKindOfFigure) {
  for (const char* met :
       {"p99<2us", "p99.5<2us", "P99 <= 1US", "mean>999ns", "bw>7Mbit/s", "bw>=1MB/s", "rate>999", "rate<2k"}) {
    EXPECT_TRUE(Requirement::parse(met).met_by(known_step())) << met;
  }
  for (const char* missed : {"p99<1us", "max<999ns", "bw>8Mbit/s", "bw>1MiB/s", "rate>1k"}) {
    EXPECT_FALSE(Requirement::parse(missed).met_by(known_step())) << missed;
  }
}

TEST(Requirement, AStepWithoutSamplesMeetsNoLatencyLimit) {
  EXPECT_FALSE(Requirement::parse("p99<1h").met_by({.window = kSecond}));
}

TEST(Requirement, ASavedOneThatCannotBeParsedIsNeitherMetNorMissed) {
  const Requirement limit = Requirement::from_saved("jitter<1us");
  EXPECT_EQ(limit.text(), "jitter<1us");
  EXPECT_FALSE(limit.met_by(known_step()));
  EXPECT_FALSE(limit.missed_by(known_step()));
  EXPECT_TRUE(Requirement::from_saved("p99=1us").met_by(known_step()));
}

TEST(Requirement, ALimitWithoutItsUnitIsRefused) {
  for (const char* text : {"p99<50", "p99<50m", "loss<0.1", "loss<101%"})
    EXPECT_THAT(usage_error_of([=] { Requirement::parse(text); }), HasSubstr("write it like")) << text;
  EXPECT_THAT(usage_error_of([] { Requirement::parse_slo("p99=50"); }), HasSubstr("unit"));
}

TEST(Requirement, AnEqualsSignIsAnUpperLimitAndOnlyForALatency) {
  EXPECT_TRUE(Requirement::parse("p99=1h").met_by(known_step()));
  EXPECT_TRUE(Requirement::parse("p99=1ns").missed_by(known_step()));
  usage_error_of([] { Requirement::parse("bw=1GB/s"); });
}

TEST(Requirement, AShellThatAteTheSignIsExplained) {
  EXPECT_THAT(usage_error_of([] { Requirement::parse("bw"); }), HasSubstr("in quotes"));
  EXPECT_THAT(usage_error_of([] { Requirement::parse("jitter<1us"); }), HasSubstr("'jitter'"));
  EXPECT_THAT(usage_error_of([] { Requirement::parse_slo("bw=1GB/s"); }), HasSubstr("p99=50us"));
}

}  // namespace
}  // namespace rackgauge
