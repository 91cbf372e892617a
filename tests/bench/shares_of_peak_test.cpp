// The link serves one operation a millisecond, so its peak is 1,000 a second.
#include "bench/run.h"
#include "bench/search.h"
#include "support/errors.h"
#include "support/simulation.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

BenchResult run_at_shares(Procedure procedure, std::vector<double> shares, const char* limit) {
  const Plan plan{.workload = {.transport = transports().data(), .depth = 16},
                  .procedure = procedure,
                  .rates = std::move(shares),
                  .rate_unit = RateUnit::kShareOfPeak,
                  .requirements = {Requirement::parse(limit)}};
  const Simulation link{{{.service = kMillisecond}}, paced(1, kSecond, 16), {.tick = 20 * kMicrosecond}};
  BenchResult run{.plan = record_plan(plan)};
  run.curves.push_back(measure_curve(plan, run.steps, 100, link.runner(run.steps)));
  analyse(run);
  return run;
}

// Unpaced, 16 operations queue for 16 ms. At half of the peak, none waits.
TEST(SharesOfPeak, OnlyThePacedStepIsJudged) {
  const BenchResult run = run_at_shares(Procedure::kSingle, {0.5}, "p99<2ms");
  ASSERT_EQ(run.steps.size(), 2);
  EXPECT_EQ(run.steps[0].request.role, StepRole::kPeak);
  EXPECT_GT(run.steps[0].response().p99, 15 * kMillisecond);
  EXPECT_NEAR(run.steps[1].ops_per_s, 500, 10);
  EXPECT_EQ(run.outcome, Outcome::kPass);
  EXPECT_EQ(run_at_shares(Procedure::kSingle, {0.5}, "rate>900").outcome, Outcome::kFail);
}

TEST(SharesOfPeak, AnOverloadMissesItsLimit) {
  const BenchResult run = run_at_shares(Procedure::kSweep, {0.25, 0.75, 1.5}, "p99<2ms");
  ASSERT_EQ(run.missed.size(), 1);
  EXPECT_EQ(run.missed[0].step, 3);
  EXPECT_NEAR(run.steps[3].target_ops_per_s.value_or(0), 1500, 30);
}

}  // namespace
}  // namespace rackgauge
