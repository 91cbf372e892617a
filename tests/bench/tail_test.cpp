// Planted causes, on a fake clock.
#include "bench/explain/tail.h"

#include <gmock/gmock.h>

#include "bench/explain/clock_map.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

using testing::HasSubstr;

constexpr Stall kStall{.start = 300 * kMillisecond, .length = 200 * kMillisecond};
constexpr Queue kLink{.service = 10 * kMicrosecond, .delay = 20 * kMicrosecond};

Tail tail_of(const Queue& queue, const LoadSpec& load, Stall descheduled = {}) {
  const StepResult step =
      Simulation{.queues = {queue}, .load = load, .time = {.tick = 200, .descheduled = descheduled}, .explains = true}
          .run();
  const Tail& tail = step.tail.value();
  EXPECT_EQ(tail.threshold, step.latencies().response.percentile(99));
  EXPECT_NEAR(
      tail.shares[Cause::kClient] + tail.shares[Cause::kServer] + tail.shares[Cause::kLink] + tail.shares[Cause::kLoad],
      1, 1e-9);
  return tail;
}

std::optional<Tail> tail_of(const WorkerMeasurement& worker, const std::optional<std::vector<Gaps>>& server) {
  return attribute_tail({{worker.latencies.response}, {worker.latencies.service}}, {&worker, 1}, server);
}

Queue stalled(bool is_a_gap, Queue queue = kLink) {
  queue.stall = kStall;
  queue.stall_is_a_gap = is_a_gap;
  return queue;
}

class PlantedCause : public testing::TestWithParam<uint32_t> {
 protected:
  static LoadSpec load(double rate) { return paced(rate, kSecond, GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Depths, PlantedCause, testing::Values(1, 128, 65'536));

TEST_P(PlantedCause, AStoppedServer) {
  const Tail tail = tail_of(stalled(true), load(15'000));
  EXPECT_GT(tail.shares[Cause::kServer], 0.99);
  EXPECT_EQ(tail.verdict,
            "100% of the tail is because the server's worker was descheduled (longest 200 ms, at 300 ms)");
}

TEST_P(PlantedCause, AStoppedClient) {
  const Tail tail = tail_of(kLink, load(15'000), kStall);
  EXPECT_GT(tail.shares[Cause::kClient], 0.99);
  EXPECT_THAT(tail.verdict, HasSubstr("the client's worker was descheduled (longest 200 ms"));
}

TEST_P(PlantedCause, ASilentLink) { EXPECT_GT(tail_of(stalled(false), load(15'000)).shares[Cause::kLink], 0.99); }

TEST_P(PlantedCause, TooMuchLoad) { EXPECT_GT(tail_of(kLink, load(150'000)).shares[Cause::kLoad], 0.99); }

TEST_P(PlantedCause, Bursts) {
  const LoadSpec bursts = paced(5000, kSecond, GetParam(), {.kind = Arrival::Kind::kBurst, .burst = 100});
  EXPECT_GT(tail_of(kLink, bursts).shares[Cause::kLoad], 0.95);
}

TEST(Tail, ABacklogBelongsToItsStall) {
  // At 99% load, 2 ms take 200 ms to work off. The slowest 1% are those of 10 ms, so most fell due after the stall.
  Queue queue{.service = 10 * kMicrosecond, .stall = {kStall.start, 2 * kMillisecond}, .stall_is_a_gap = true};
  EXPECT_GT(tail_of(queue, paced(99'000, kSecond, 1024)).shares[Cause::kServer], 0.98);
}

// 128 operations of 5 ms are queued, so the link works on through a gap of 30 ms, but not through one of 2 s.
TEST(Tail, AGapInWhichTheLinkHadWorkAnywayGetsNoBlame) {
  const auto client_share = [](Nanos gap) {
    const FakeTime time{.tick = 10 * kMicrosecond, .descheduled = {800 * kMillisecond, gap}};
    const Simulation overloaded{{{.service = 5 * kMillisecond}}, paced(440, 3 * kSecond, 128), time, true};
    return overloaded.run().tail.value().shares[Cause::kClient];
  };
  EXPECT_LT(client_share(30 * kMillisecond), 0.001);
  EXPECT_GT(client_share(2 * kSecond), 0.4);
}

// At 110% load the queue grows by 100 ms in a second. An early gap adds the same to the median and to the slowest.
TEST(Tail, AnEarlyGapIsNotBlamedForAQueueThatKeptGrowing) {
  for (const Nanos gap : {10 * kMillisecond, 40 * kMillisecond}) {
    const FakeTime time{.tick = 10 * kMicrosecond, .descheduled = {10 * kMillisecond, gap}};
    const Simulation overloaded{{{.service = 5 * kMillisecond}}, paced(220, kSecond, 128), time, true};
    EXPECT_GT(overloaded.run().tail.value().shares[Cause::kLoad], 0.99) << gap;
  }
}

TEST(Tail, AStallThatHasBeenWorkedOffIsNotBlamedForALaterOne) {
  // The link is so long that something is always in flight.
  const Queue queue = stalled(false, {.service = 10 * kMicrosecond, .delay = 5 * kMillisecond});
  const Stall earlier{.start = 50 * kMillisecond, .length = 100 * kMillisecond};
  EXPECT_GT(tail_of(queue, paced(10'000, kSecond, 1024), earlier).shares[Cause::kLink], 0.98);
}

TEST(Tail, SharesFollowTheTimeThatEachCauseCost) {
  // Unpaced, each stall holds up one operation, and the rest take the median.
  LoadSpec load{.duration = kSecond};
  const Tail tail = tail_of(stalled(true), load, {.start = 700 * kMillisecond, .length = 100 * kMillisecond});
  EXPECT_NEAR(tail.shares[Cause::kServer], 2.0 / 3, 0.01);
  EXPECT_NEAR(tail.shares[Cause::kClient], 1.0 / 3, 0.01);
}

// A few answers in a thousand are late, by less than 64 polls.
TEST(Tail, PollingForALateAnswerIsNoGapOfTheClient) {
  const Stall late{.start = 10 * kMillisecond, .length = 45 * kMicrosecond, .period = 2 * kMillisecond};
  const Queue socket{.service = 5 * kMicrosecond, .stall = late, .poll_call = kMicrosecond};
  const StepResult step = Simulation{{socket}, {.duration = kSecond}, {}, true}.run();
  EXPECT_EQ(step.tail.value().shares[Cause::kClient], 0);
  EXPECT_GT(step.health.value().client.working, 0.99);
}

// A thousand operations of 10 us, and one that was due at 1 s and took 200 ms.
WorkerMeasurement with_one_slow_operation(bool is_paced, Nanos backlog_since = kSecond) {
  constexpr Nanos kUsual = 10 * kMicrosecond;
  constexpr Span kSlow{kSecond, kSecond + kStall.length};
  Histogram times;
  times.record(kUsual, 1000);
  times.record(kSlow.length(), 1);
  WorkerMeasurement worker{.outcome = {.last_completion = 2 * kSecond}};
  worker.latencies.response = worker.latencies.service = times.take();
  worker.sample.ops = {{kSlow.start, kSlow.start, kSlow.end, backlog_since, false, 1}};
  if (is_paced) worker.sample = {worker.sample.ops, {kSlow}, kUsual};
  return worker;
}

// Off the CPU for 4 ms in every 10.
Gaps beside_other_work(Nanos from, Nanos to) {
  Gaps gaps;
  for (Nanos start = from; start < to; start += 10 * kMillisecond)
    gaps.spans.push_back({start, start + 4 * kMillisecond, true});
  return gaps;
}

TEST(Tail, AMessageThatTheLinkHeldWaitedForOneGapAtEachEnd) {
  for (const bool is_paced : {true, false}) {
    WorkerMeasurement worker = with_one_slow_operation(is_paced);
    worker.gaps = beside_other_work(kMillisecond, 2 * kSecond);
    const std::vector server = {beside_other_work(5 * kMillisecond, 2 * kSecond)};
    const Tail tail = tail_of(worker, server).value();
    EXPECT_NEAR(tail.shares[Cause::kClient], 4.0 / 200, 0.001);
    EXPECT_NEAR(tail.shares[Cause::kServer], 4.0 / 200, 0.001);
    EXPECT_THAT(tail.verdict,
                HasSubstr("96% of the tail is because the time was spent on the link (longest time without a reply"));
  }
}

TEST(Tail, GapsThatLeaveTheLinkNoTimeAllCount) {
  WorkerMeasurement worker = with_one_slow_operation(true);
  worker.gaps = beside_other_work(kSecond, kSecond + kStall.length);
  std::vector<Gaps> server(1);
  for (const Span& gap : worker.gaps.spans) server[0].spans.push_back({gap.end, gap.end + 6 * kMillisecond, true});
  const Tail tail = tail_of(worker, server).value();
  EXPECT_NEAR(tail.shares[Cause::kClient], 0.4, 0.001);
  EXPECT_NEAR(tail.shares[Cause::kServer], 0.6, 0.001);
}

TEST(Tail, AnOverloadIsNotBlamedOnEndsThatTakeTurns) {
  // The link carries an operation every 5 ms, of one that is due every 2.5 ms. Each is posted 150 ms before it is done.
  WorkerMeasurement worker{.outcome = {.last_completion = 2 * kSecond}};
  Histogram response;
  Histogram service;
  for (Nanos op = 1; op <= 400; ++op) {
    const Nanos due = (op - 1) * 2500 * kMicrosecond;
    const Nanos done = op * 5 * kMillisecond;
    const Nanos posted = std::max(due, done - 150 * kMillisecond);
    worker.sample.ops.push_back({due, posted, done, 0, true, 1});
    response.record(done - due);
    service.record(done - posted);
  }
  worker.sample.mean_silence = 5 * kMillisecond;
  worker.latencies = {response.take(), service.take()};
  std::vector<Gaps> server(1);
  for (Nanos start = 0; start < 2 * kSecond; start += 8 * kMillisecond) {
    worker.gaps.spans.push_back({start, start + 4 * kMillisecond, true});
    server[0].spans.push_back({start + 4 * kMillisecond, start + 8 * kMillisecond, true});
  }
  EXPECT_GT(tail_of(worker, server).value().shares[Cause::kLoad], 0.9);
}

TEST(Tail, EarlierGapsDoNotDiluteTheStallThatAnOperationSatThrough) {
  WorkerMeasurement worker = with_one_slow_operation(true, 0);
  worker.gaps = beside_other_work(0, kSecond);
  const std::vector server = {Gaps{{{kSecond, kSecond + kStall.length, true}}}};
  EXPECT_NEAR(tail_of(worker, server).value().shares[Cause::kServer], 1, 0.001);
}

TEST(Tail, ASampleThatMissesTheTailStillGivesAVerdict) {
  WorkerMeasurement worker = with_one_slow_operation(true);
  Histogram times;
  times.record(10 * kMicrosecond, 900);
  times.record(kSecond, 100);
  worker.latencies.response = times.take();
  worker.gaps.spans = {{0, kSecond + kStall.length, true}};
  EXPECT_EQ(tail_of(worker, std::nullopt).value().shares[Cause::kClient], 1);
}

TEST(Tail, AServerThatCannotBeSeenIsNotGuessedAt) {
  const Simulation simulation{.queues = {stalled(true)},
                              .load = paced(1000, kSecond),
                              .time = {.tick = 200},
                              .explains = true,
                              .sees_server = false};
  EXPECT_THAT(simulation.run().tail.value().verdict, HasSubstr("or at the server, which cannot be observed"));
}

TEST(OpSampler, TheSampleAddsUpToTheWhole) {
  OpSampler sampler(2048);
  for (Nanos op = 0; op < 1'000'000; ++op) sampler.add_unpaced(1, 0, op % 100 == 0 ? 5000 : 100);
  std::array<double, 2> ops{};
  for (const SampledOp& op : sampler.take().ops) ops[op.response() == 5000 ? 1 : 0] += op.weight;
  EXPECT_NEAR(ops[0], 990'000, 80'000);
  EXPECT_NEAR(ops[1], 10'000, 1000);
}

TEST(OpSampler, TheBacklogOfAStallIsSampledAlongItsLength) {
  OpSampler sampler(2048);
  sampler.add_paced(100, kSecond, kSecond, [](uint64_t index) { return static_cast<Nanos>(index) * kMillisecond; });
  const std::vector<SampledOp> ops = sampler.take().ops;
  EXPECT_EQ(ops.size(), 100U);
  EXPECT_EQ(std::ranges::max(ops, {}, &SampledOp::response).response(), kSecond);
}

TEST(ClockMap, FollowsOffsetAndDrift) {
  const ClockMap map{{1000, 5000, 3}, {2000, 6010, 7}};
  EXPECT_EQ(map(1500), 5505);
  EXPECT_EQ(map.inverse()(5505), 1500);
  EXPECT_EQ(map.error(), 7);
}

}  // namespace
}  // namespace rackgauge
