// In an M/M/1 queue with capacity c and load r, response times are exponential with mean 1 / (c - r). The quiet figures
// must be those, whatever the hosts do.
#include "bench/explain/quiet.h"

#include "support/errors.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

constexpr Nanos kQuietService = 10 * kMicrosecond;

Simulation observed_mm1(double load, uint64_t seed = 1) {
  Simulation link{{{.service = kQuietService, .exponential = true, .seed = seed}},
                  paced(load * 1e5, kSecond, 1024, Arrival::parse("poisson")),
                  {.tick = 50},
                  true};
  link.load.pacing->seed = seed;
  return link;
}

// 10,000 operations a second, of 10 us each.
Simulation observed_even_load() {
  return {{{.service = kQuietService}}, paced(1e4, kSecond, 128), {.tick = 100}, true};
}

void stall_server(Simulation& link, const Stall& stall) {
  link.queues[0].stall = stall;
  link.queues[0].stall_is_a_gap = true;
}

Quiet quiet_of(const Simulation& link) { return link.run().quiet.value(); }

struct PlantedStalls {
  double load;
  Stall client;
  Stall server;
};

class QuietIsUnbiased : public testing::TestWithParam<PlantedStalls> {};

// bench/run reports the properties.
TEST_P(QuietIsUnbiased, OnAnMm1Queue) {
  constexpr uint64_t kRuns = 6;
  const PlantedStalls& planted = GetParam();
  const double mean = kQuietService / (1 - planted.load);
  double p50 = 0;
  double p99 = 0;
  double whole_p99 = 0;
  for (uint64_t seed = 1; seed <= kRuns; ++seed) {
    Simulation link = observed_mm1(planted.load, seed);
    link.time.descheduled = planted.client;
    stall_server(link, planted.server);
    const StepResult step = link.run();
    p50 += step.quiet.value().response_ns.p50.value() / (std::log(2) * mean) / kRuns;
    p99 += step.quiet.value().response_ns.p99.value() / (std::log(100) * mean) / kRuns;
    whole_p99 += step.response().p99.value() / (std::log(100) * mean) / kRuns;
  }
  RecordProperty("load", fmt::to_string(planted.load));
  RecordProperty("quiet_p50", fmt::to_string(p50));
  RecordProperty("quiet_p99", fmt::to_string(p99));
  RecordProperty("whole_p99", fmt::to_string(whole_p99));
  EXPECT_NEAR(p50, 1, 0.04);
  EXPECT_NEAR(p99, 1, 0.07);
  EXPECT_GT(whole_p99, 2);
}

constexpr Stall kRareLongStalls{3 * kMillisecond, 20 * kMillisecond, 331 * kMillisecond};
constexpr Stall kTimeSlices{kMillisecond, 2 * kMillisecond, 37 * kMillisecond};
constexpr Stall kInterrupts{kMillisecond, 200 * kMicrosecond, 4100 * kMicrosecond};

INSTANTIATE_TEST_SUITE_P(Quiet, QuietIsUnbiased,
                         testing::Values(PlantedStalls{0.05, kTimeSlices, kInterrupts},
                                         PlantedStalls{0.5, kInterrupts, {}},
                                         PlantedStalls{0.5, kRareLongStalls, kTimeSlices},
                                         PlantedStalls{0.8, {}, kTimeSlices}));

TEST(Quiet, IsTheWholeStepWithoutStalls) {
  Simulation link = observed_mm1(0.7);
  // A draining worker reads the clock every 64 polls. With a longer tick, that would be long enough to be a gap.
  link.time.tick = 20;
  const StepResult step = link.run();
  EXPECT_EQ(step.quiet.value().response_ns, step.response());
  EXPECT_EQ(std::pair(step.quiet.value().share, step.quiet.value().ops), std::pair(1.0, step.ops));
}

// At load r, the backlog of a stall of length s is gone s / (1 - r) after its start.
TEST(Quiet, LeavesOutAStallOfEitherEndAndItsBacklog) {
  for (const bool at_server : {false, true}) {
    Simulation link = observed_even_load();
    link.load.pacing->rate = 5e4;
    const Stall stall{300 * kMillisecond, 100 * kMillisecond};
    at_server ? stall_server(link, stall) : void(link.time.descheduled = stall);
    const StepResult step = link.run();
    EXPECT_NEAR(step.quiet.value().share, 0.8, 0.005);
    EXPECT_LT(step.quiet.value().response_ns.max, 3 * kQuietService);
    EXPECT_GT(step.response().p99, 90 * kMillisecond);
  }
}

TEST(Quiet, KeepsAStallOfTheLinkEvenAmongStallsOfTheHosts) {
  const Stall busy_host{kMillisecond, 4 * kMillisecond, 8 * kMillisecond};
  for (const Stall& hosts : {Stall(), kInterrupts, kTimeSlices, busy_host}) {
    for (const bool is_paced : {true, false}) {
      Simulation link = observed_even_load();
      if (!is_paced) link.load = {.duration = kSecond};
      link.time.descheduled = hosts;
      link.queues[0].stall = {302 * kMillisecond + 20 * kMillisecond, 100 * kMillisecond};
      const Quiet quiet = quiet_of(link);
      EXPECT_GT(quiet.response_ns.max, 95 * kMillisecond) << hosts.length << is_paced;
      if (is_paced) {
        EXPECT_GT(quiet.response_ns.p99, 85 * kMillisecond) << hosts.length;
      }
    }
  }
}

TEST(Quiet, KeepsAStallOfTheLinkThatALongStallOfAHostLiesIn) {
  Simulation link = observed_even_load();
  link.queues[0].stall = {300 * kMillisecond, 200 * kMillisecond};
  link.time.descheduled = {350 * kMillisecond, 80 * kMillisecond};
  EXPECT_GT(quiet_of(link).response_ns.max, 195 * kMillisecond);
}

TEST(Quiet, KeepsTheBacklogOfAnOverload) {
  Simulation link = observed_even_load();
  link.load.pacing->rate = 1.25e5;
  link.time.descheduled = kInterrupts;
  EXPECT_GT(quiet_of(link).response_ns.p50, 50 * kMillisecond);
}

TEST(Quiet, KeepsTheQueueThatTheNetworkStacksInterruptsComeWith) {
  // An operation each millisecond. Every other one waits for a shaper's timer, which interrupts the worker.
  WorkerMeasurement worker;
  Histogram times;
  for (Nanos due = 0; due < kSecond; due += kMillisecond) {
    const bool is_queued = due / kMillisecond % 2 == 1;
    const Nanos done = due + (is_queued ? 60 : 15) * kMicrosecond;
    worker.trace.push_back({due, done});
    times.record(done - due);
    if (is_queued) worker.gaps.spans.push_back({done - 30 * kMicrosecond, done});
  }
  worker.latencies.service = worker.latencies.response = times.take();
  const auto share = [&](bool over_tcp) {
    return find_quiet_time({&worker, 1}, {}, {.is_paced = true, .routine = {.network_stack = over_tcp}}).share;
  };
  EXPECT_EQ(share(true), 1);
  EXPECT_EQ(share(false), 0.5);
}

TEST(Quiet, AnUnpacedStepLosesTheTimeOfTheStall) {
  Simulation link = observed_even_load();
  link.load = {.duration = kSecond};
  stall_server(link, {300 * kMillisecond, 250 * kMillisecond});
  const Quiet quiet = quiet_of(link);
  EXPECT_NEAR(quiet.share, 0.75, 0.005);
  EXPECT_LT(quiet.response_ns.max, 2 * kQuietService);
}

TEST(Quiet, IsNullWithTooLittleQuietTimeOrAnUnknownServer) {
  Simulation frozen = observed_even_load();
  stall_server(frozen, {10 * kMillisecond, 980 * kMillisecond});
  Simulation hidden = observed_even_load();
  hidden.sees_server = false;
  Simulation unexplained = observed_even_load();
  unexplained.explains = false;
  for (const Simulation& link : {frozen, hidden, unexplained}) {
    const StepResult step = link.run();
    EXPECT_FALSE(step.quiet);
    EXPECT_FALSE(step.reasons.quiet.empty());
  }
}

}  // namespace
}  // namespace rackgauge
