// `link` from its choice of runs to its outcome, on a model of a link whose answers are arithmetic.
#include <gmock/gmock.h>

#include "link/stages.h"
#include "result/link/evidence.h"

namespace rackgauge::link {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr double kGigabit = 1e9;
// 1,448 bytes of each frame of 1,514.
constexpr double tcp_payload(double bits_per_s) { return bits_per_s / 8 * 1448 / 1514; }

struct Lane {
  double bytes_per_s = tcp_payload(kGigabit);
  double per_connection = HUGE_VAL;
  double loss = 0;
  double queue_bytes = HUGE_VAL;  // A sender that keeps more in flight loses packets, and a third of its rate.
  double doubtful = 0;            // The share of packets that the driver retries, perhaps without a loss.
};

class ModelLink final : public LinkRig {
 public:
  LinkResult judge(std::optional<double> expected_bits_per_s = kGigabit) {
    result_ = {.expected_bits_per_s = expected_bits_per_s};
    now_ = 0;
    measure_link(*this, result_);
    analyse(result_);
    return result_;
  }

  Nanos elapsed() const override { return now_; }

  uint64_t survey(Nanos /*cut_off*/) override {
    result_.path = path;
    return UINT64_MAX;
  }

  void run(const RunRequest& request, Nanos cut_off) override {
    LinkRun& run = result_.runs.emplace_back(LinkRun{request.stage, request.from});
    BenchResult& bench = run.result;
    bench.plan.depth = request.load.depth;
    bench.plan.crosses_network = true;
    for (unsigned worker = 0; worker < request.load.threads; ++worker) bench.client_cpus.push_back(worker % cpus);
    bench.server_cpus = bench.client_cpus;
    if (request.stage == LinkStage::kCurve) lanes.client = client_lane_from_curve_on.value_or(lanes.client);
    const StepResult step = step_for(request);
    if (request.stage == LinkStage::kCurve) bench.knee = {.bytes_per_s = knee_over_peak * step.bytes_per_s};
    // The warm-up and the window each end by draining.
    const Nanos each = request.warmup + request.duration + 2 * static_cast<Nanos>(*step.response().p50);
    now_ += set_up + (request.stage == LinkStage::kCurve ? 14 : 1) * each;
    if (now_ <= cut_off) return bench.steps.push_back(step);
    now_ = cut_off;
    bench.fail(Error("the time ran out"));
  }

  BothEnds<Lane> lanes;
  std::optional<Lane> client_lane_from_curve_on;
  double knee_over_peak = 0.99;
  LinkPath path{.transport = "tcp",
                .crosses_network = true,
                .uses_tcp = true,
                .probes = {{RunEnd::kClient, 1500}, {RunEnd::kServer, 1500}},
                .header_bytes = 52};
  double worker_bytes_per_s = 3e9;  // What one worker moves with all of a CPU.
  unsigned cpus = 4;
  EndHealth server_health;
  bool counts_packets = true;
  Nanos round_trip = 50 * kMicrosecond;
  Nanos wait_for_cpu = 0;  // What busy programs add to each round trip of workers that spin.
  Nanos longest_wait = kMillisecond;
  Nanos set_up = 20 * kMillisecond;

 private:
  StepResult step_for(const RunRequest& request) const {
    const Load& load = request.load;
    const Lane& lane = lanes[request.from];
    const auto size = static_cast<double>(load.size);
    const auto in_flight = static_cast<double>(load.bytes_in_flight());
    const bool overfills = !load.ops_per_s && in_flight > lane.queue_bytes;
    const double working = std::min(load.threads, cpus) * (1 - server_health.throttled - server_health.starved);
    const double carried = std::min({lane.bytes_per_s * (overfills ? 0.67 : 1), lane.per_connection * load.threads,
                                     worker_bytes_per_s * working, in_flight / to_seconds(round_trip),
                                     load.ops_per_s.value_or(HUGE_VAL) * size});
    const double window_s = to_seconds(request.duration);
    StepResult step{.request = {.size = load.size, .rate = load.ops_per_s},
                    .threads = load.threads,
                    .window = request.duration,
                    .ops = static_cast<uint64_t>(carried * window_s / size)};
    step.update_rates();
    const double median = load.ops_per_s ? static_cast<double>(round_trip) : 1e9 * in_flight / carried;
    step.response_ns = step.service_ns = {
        .min = round_trip + (request.workers_spin ? wait_for_cpu : 0), .p50 = median, .max = longest_wait};
    const double ran = 1e9 * window_s * carried / worker_bytes_per_s;
    const double sleeps = carried < worker_bytes_per_s * working ? static_cast<double>(step.ops) : 0;
    CounterTotals counters;
    counters.counts = {{"cpu_ns", ran}, {"context_switches", sleeps}};
    step.counters = {counters, counters};
    step.counters->server.counts.emplace_back("run_queue_wait_ns",
                                              1e9 * window_s * load.threads * server_health.starved);
    BothEnds<EndHealth> health{{.working = ran / (1e9 * window_s)}, server_health};
    const double packets = static_cast<double>(step.ops) * std::ceil(size / 1448);
    if (counts_packets) {
      (request.from == RunEnd::kClient ? health.client : health.server).loss =
          PacketLoss{.sent = packets,
                     .lost = std::floor(packets * (overfills ? 0.05 : lane.loss)),
                     .doubtful = std::floor(packets * lane.doubtful)};
    }
    step.set_health(health.client, health.server);
    return step;
  }

  LinkResult result_;
  Nanos now_ = 0;
};

ModelLink link_of(double bits_per_s) {
  ModelLink model;
  model.lanes = {{tcp_payload(bits_per_s)}, {tcp_payload(bits_per_s)}};
  return model;
}

std::vector<std::string> codes_in(const LinkResult& result) {
  std::vector<std::string> codes;
  std::ranges::transform(result.findings, std::back_inserter(codes), &Finding::code);
  return codes;
}

TEST(Link, ASoundLinkPassesInTimeAtAnyRate) {
  for (const double bits_per_s : {1e7, 1e8, 1e9, 1e10, 1e11, 8e11}) {
    ModelLink model = link_of(bits_per_s);
    model.cpus = 64;
    const LinkResult result = model.judge(bits_per_s);
    EXPECT_EQ(result.outcome, Outcome::kPass) << bits_per_s;
    EXPECT_THAT(codes_in(result), IsEmpty());
    for (const LinkDirection& direction : result.directions) EXPECT_NEAR(direction.line_rate_share.value(), 1, 0.01);
    EXPECT_NE(result.run_of(LinkStage::kCurve), nullptr) << bits_per_s;
    EXPECT_LT(model.elapsed(), 18 * kSecond);
  }
}

TEST(Link, EitherDirectionFailsAloneBelowNineTenths) {
  for (const RunEnd slow : {RunEnd::kClient, RunEnd::kServer}) {
    for (const double share : {0.89, 0.91}) {
      ModelLink model;
      (slow == RunEnd::kClient ? model.lanes.client : model.lanes.server).bytes_per_s *= share;
      const LinkResult result = model.judge();
      EXPECT_EQ(result.outcome, share < 0.9 ? Outcome::kFail : Outcome::kPass);
      EXPECT_EQ(result.find("below-line-rate") != nullptr, share < 0.9);
      for (const LinkDirection& direction : result.directions)
        EXPECT_NEAR(direction.line_rate_share.value(), direction.from == slow ? share : 1, 0.005);
    }
  }
}

TEST(Link, ThreadsAreAddedWhileTheyHelp) {
  ModelLink model;
  model.lanes.client.per_connection = tcp_payload(kGigabit) / 3;
  const LinkResult result = model.judge();
  EXPECT_EQ(result.outcome, Outcome::kPass);
  EXPECT_GE(result.directions[0].threads, 4U);
  for (const LinkRun& run : result.runs) EXPECT_LE(run.step()->threads, run.from == RunEnd::kClient ? 8U : 2U);
}

TEST(Link, ALongLinkIsFilled) {
  ModelLink model;
  model.round_trip = 40 * kMillisecond;
  EXPECT_EQ(model.judge().outcome, Outcome::kPass);
}

TEST(Link, AWaitForACpuIsNotTakenForALongLink) {
  ModelLink model;
  model.wait_for_cpu = 40 * kMillisecond;
  const LinkResult result = model.judge();
  EXPECT_EQ(result.idle_ns.value().min, model.round_trip);
  EXPECT_LT(model.elapsed(), 18 * kSecond);
}

TEST(Link, LossBelowCapacityFailsEvenOnASlowLink) {
  for (const double bits_per_s : {1e7, 1e9}) {
    ModelLink model = link_of(bits_per_s);
    model.lanes.server.loss = 0.001;
    const LinkResult result = model.judge(bits_per_s);
    EXPECT_EQ(result.outcome, Outcome::kFail);
    EXPECT_THAT(codes_in(result), ElementsAre("loss"));
    EXPECT_EQ(result.directions[0].loss.value().lost, 0);
    EXPECT_NEAR(result.directions[1].loss.value().share, 0.001, 0.0003);
  }
}

TEST(Link, DoubtfulRetriesNeitherFailALinkNorEarnAPass) {
  ModelLink model;
  model.lanes.server.doubtful = 0.001;
  EXPECT_THAT(codes_in(model.judge()), ElementsAre("not-judged"));
  // Half of the share from which loss counts.
  model.lanes.server.doubtful = 0.00005;
  EXPECT_EQ(model.judge().outcome, Outcome::kPass);
}

TEST(Link, AFaultThatBeginsDuringTheCurveEarnsNoPass) {
  ModelLink slowed;
  slowed.client_lane_from_curve_on = {.bytes_per_s = tcp_payload(0.8 * kGigabit)};
  EXPECT_EQ(slowed.judge().outcome, Outcome::kInconclusive);
  ModelLink lossy;
  lossy.client_lane_from_curve_on = {.loss = 0.01};
  EXPECT_THAT(codes_in(lossy.judge()), ElementsAre("loss"));
}

TEST(Link, AKneeAboveTheCapacityIsNoKnee) {
  ModelLink model;
  EXPECT_TRUE(model.judge().knee);
  model.knee_over_peak = 1.1;
  EXPECT_FALSE(model.judge().knee);
}

TEST(Link, HeavyLossIsProvedBeforeItUsesUpTheTime) {
  ModelLink model;
  model.lanes.client.loss = model.lanes.server.loss = 0.2;
  model.set_up = 4 * kSecond;
  const LinkResult result = model.judge();
  EXPECT_THAT(codes_in(result), ElementsAre("loss"));
  EXPECT_LT(model.elapsed(), 19 * kSecond);
}

TEST(Link, AShallowQueueIsSound) {
  for (const double queue_bytes : {12e3, 30e3, 1e6}) {
    ModelLink model;
    model.lanes.client.queue_bytes = model.lanes.server.queue_bytes = queue_bytes;
    EXPECT_EQ(model.judge().outcome, Outcome::kPass) << queue_bytes;
  }
}

TEST(Link, OurOwnCpusAreNotTheLinksFault) {
  ModelLink model = link_of(400 * kGigabit);
  const LinkResult result = model.judge(400 * kGigabit);
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  EXPECT_THAT(codes_in(result), ElementsAre("cpu-bound"));
  EXPECT_EQ(result.directions[0].limited_by, Bottleneck::kCpu);
}

TEST(Link, ACeilingThatMoreCpuDoesNotRaiseIsTheLinks) {
  ModelLink model = link_of(kGigabit / 2);
  model.worker_bytes_per_s = tcp_payload(kGigabit / 2);
  EXPECT_THAT(codes_in(model.judge()), ElementsAre("below-line-rate"));
}

TEST(Link, ABusyHostExcusesOnlyWhatItCouldHaveCost) {
  ModelLink model = link_of(0.8 * kGigabit);
  model.server_health.starved = 0.5;
  model.server_health.starved_by = {.end = RunEnd::kServer, .name = "backup", .pid = 4121, .cpus = {3}};
  const LinkResult result = model.judge();
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  EXPECT_THAT(codes_in(result), ElementsAre("busy-host"));
  EXPECT_THAT(result.findings.at(0).message, testing::HasSubstr("`backup` (pid 4121)"));
  model.lanes.client.bytes_per_s = tcp_payload(0.5 * kGigabit);
  EXPECT_EQ(model.judge().outcome, Outcome::kFail);
}

TEST(Link, ARateThatIsSteadyAndRepeatsIsTheLinksEvenOnABusyHost) {
  ModelLink model = link_of(0.8 * kGigabit);
  model.server_health.starved = 0.5;
  LinkResult result = model.judge();
  for (LinkRun& run : result.runs) {
    StepResult& step = run.result.steps.front();
    step.intervals.assign(5, {.length = step.window / 5, .ops = step.ops / 5, .ops_per_s = step.ops_per_s});
  }
  analyse(result);
  EXPECT_THAT(codes_in(result), ElementsAre("below-line-rate"));
}

TEST(Link, AThrottledEndMattersOnlyIfADirectionIsShort) {
  ModelLink model;
  model.server_health.throttled = 0.3;
  EXPECT_EQ(model.judge().outcome, Outcome::kPass);
  model.server_health.throttled = 0.995;
  const LinkResult result = model.judge();
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  EXPECT_THAT(codes_in(result), ElementsAre("throttled"));
}

TEST(Link, WithoutARateOnlyCapacityGoesUnjudged) {
  ModelLink model;
  const LinkResult result = model.judge(std::nullopt);
  EXPECT_EQ(result.outcome, Outcome::kPass);
  EXPECT_EQ(result.directions[0].line_rate_share, std::nullopt);
  EXPECT_NE(result.directions[0].reasons.line_rate_share, "");
  model.lanes.client.loss = 0.01;
  EXPECT_EQ(model.judge(std::nullopt).outcome, Outcome::kFail);
}

TEST(Link, ABlackHoleFailsAndTheOtherDirectionIsStillMeasured) {
  ModelLink model;
  model.path.probes = {{RunEnd::kClient, 1504, 9000}, {RunEnd::kServer, 9000}};
  const LinkResult result = model.judge();
  EXPECT_THAT(codes_in(result), ElementsAre("mtu"));
  EXPECT_EQ(result.outcome, Outcome::kFail);
  EXPECT_EQ(result.path_mtu_bytes, 1500U);
  EXPECT_FALSE(result.directions[0].bytes_per_s);
  EXPECT_TRUE(result.directions[1].bytes_per_s);
}

TEST(Link, WithoutCountersOnlyTheAbsenceOfLongWaitsShowsNoLoss) {
  ModelLink model;
  model.counts_packets = false;
  EXPECT_EQ(model.judge().outcome, Outcome::kPass);
  // The shortest default timeout is 4.096 us x 2^14, or 67 ms.
  model.longest_wait = 70 * kMillisecond;
  const LinkResult result = model.judge();
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  EXPECT_FALSE(result.directions[0].loss);
}

TEST(Link, WhatThereWasNoTimeForEarnsNoPass) {
  ModelLink model;
  model.set_up = 3 * kSecond;
  const LinkResult result = model.judge();
  EXPECT_LT(model.elapsed(), 19 * kSecond);
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  EXPECT_THAT(codes_in(result), ElementsAre("not-judged"));
}

TEST(Link, ProbesThatFailedEarnNoPass) {
  ModelLink model;
  model.path.probes.pop_back();
  model.path.probe_failure = "no answer";
  const LinkResult result = model.judge();
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  EXPECT_EQ(result.path_mtu_bytes, std::nullopt);
}

TEST(Link, AnOutageOrAnEarlyEndEarnsNoPass) {
  LinkResult result = ModelLink().judge();
  result.runs.back().result.steps.front().stalls = Stalls{.total = 3 * kSecond, .longest = 3 * kSecond};
  analyse(result);
  EXPECT_EQ(result.outcome, Outcome::kInconclusive);
  result.fail(Error("the connection was closed"));
  analyse(result);
  EXPECT_EQ(result.outcome, Outcome::kFail);
}

TEST(Link, ATokenBucketsBurstIsNoCapacity) {
  StepResult step{.request = {.size = 1000}, .threads = 1, .window = kSecond / 2, .ops = 560};
  step.update_rates();
  for (const uint64_t ops : {160, 100, 100, 100, 100}) step.intervals.push_back({.length = kSecond / 10, .ops = ops});
  EXPECT_DOUBLE_EQ(sustained_bytes_per_s(step), 1e6);
}

TEST(LineRate, IsTheSlowerPortsLessTheFraming) {
  LinkPath path = ModelLink().path;
  path.ports = {{"eth0", 25'000'000'000}, {"eth1", 10'000'000'000}};
  const LineRate rate = line_rate_of(path, std::nullopt).value();
  EXPECT_EQ(rate.source, "server");
  EXPECT_DOUBLE_EQ(rate.payload_bytes_per_s, 1e10 / 8 * 1448 / 1538);
  EXPECT_DOUBLE_EQ(line_rate_of(path, 4e10).value().payload_bytes_per_s, 4e10 / 8 * 1448 / 1538);
}

TEST(LineRate, FabricsHaveTheirOwnFraming) {
  const auto payload = [](uint64_t bits_per_s, LinkEntries facts) {
    facts.emplace_back("mtu_bytes", uint64_t{4096});
    const LinkPath path{.facts = std::move(facts), .ports = {{"mlx5_0", bits_per_s}}};
    return line_rate_of(path, std::nullopt).value().payload_bytes_per_s;
  };
  EXPECT_DOUBLE_EQ(payload(100'000'000'000, {{"link_layer", "Ethernet"}, {"gid", "192.0.2.1, RoCE v2"}}),
                   12.5e9 * 4096 / 4178);
  EXPECT_DOUBLE_EQ(payload(100'000'000'000, {{"link_layer", "InfiniBand"}}), 12.5e9 * 4096 / 4122);
  // QDR signals at 40 Gbit/s, with ten bits for each eight.
  EXPECT_DOUBLE_EQ(payload(40'000'000'000, {{"link_layer", "InfiniBand"}}), 4e9 * 4096 / 4122);
}

}  // namespace
}  // namespace rackgauge::link
