// Whole runs on simulated links, from the plan to the outcome.
#include <rapidcheck.h>

#include "bench/run.h"
#include "bench/search.h"
#include "support/errors.h"
#include "support/simulation.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

constexpr Nanos kMs = kMillisecond;
constexpr double kCapacity = 1000;

Simulation slow_link(size_t connections = 1, uint32_t depth = 16) {
  return {std::vector(connections, Queue{.service = kMs}), paced(1, kSecond, depth), {.tick = 20 * kMicrosecond}};
}

Plan plan_of(Procedure procedure, const std::vector<std::string>& limits, std::vector<double> rates = {}) {
  Plan plan{
      .workload = {.transport = transports().data(), .depth = 1}, .procedure = procedure, .rates = std::move(rates)};
  for (const std::string& limit : limits) plan.requirements.push_back(Requirement::parse(limit));
  return plan;
}

// `count` stands in for the kernel's counters.
BenchResult run_of(const Simulation& link, const Plan& plan, const std::function<void(StepResult&)>& count = {}) {
  BenchResult run{.peer = PeerInfo{.host = HostInfo{.name = "far"}}, .plan = record_plan(plan)};
  run.host.name = "near";
  const StepRunner runner = link.runner(run.steps);
  const StepRunner run_step = [&](StepRole role, std::optional<double> rate) {
    runner(role, rate);
    StepResult& step = run.steps.back();
    if (count) count(step);
    if (plan.procedure != Procedure::kSingle)
      mark_if_overfilled(step, std::span(run.steps).first(run.steps.size() - 1));
    return step;
  };
  run.curves.push_back(measure_curve(plan, run.steps, 100, run_step, [&] { sweep_in_whole_steps(run_step); }));
  analyse(run);
  return run;
}

std::optional<Outcome> outcome_of(const BenchResult& run) { return run.outcome; }

std::vector<std::string> codes_of(const BenchResult& run) {
  std::vector<std::string> codes;
  std::ranges::transform(run.findings, std::back_inserter(codes), &Finding::code);
  return codes;
}

// Each operation is 50 packets.
std::function<void(StepResult&)> losing(double always, double when_full = 0) {
  return [=](StepResult& step) {
    const double sent = 50 * static_cast<double>(step.ops);
    const double share = step.ops_per_s > 0.9 * kCapacity ? always + when_full : always;
    step.set_health({.loss = PacketLoss{sent, std::round(share * sent)}}, {.loss = PacketLoss{sent / 50}});
  };
}

TEST(RunVerdict, ASoundRunHasNoFindingAndBlamesNobody) {
  for (const Procedure procedure : {Procedure::kSingle, Procedure::kAutoSweep}) {
    const BenchResult plain = run_of(slow_link(), plan_of(procedure, {}, {500}));
    EXPECT_EQ(outcome_of(plain), std::nullopt);
    const BenchResult run = run_of(slow_link(), plan_of(procedure, {"p99<20ms", "rate>450"}, {500}));
    EXPECT_EQ(outcome_of(run), Outcome::kPass);
    EXPECT_THAT(codes_of(run), IsEmpty());
    EXPECT_EQ(run.explained_step, std::nullopt);
  }
}

TEST(RunVerdict, ALinkThatDiesFailsHoweverLooseTheLimit) {
  for (const std::vector<double>& rates : {std::vector<double>{500}, {}}) {
    Simulation link = slow_link(4, 1);
    link.queues[2].stall = {300 * kMs, 2 * kSecond};
    const BenchResult run = run_of(link, plan_of(Procedure::kSingle, {"p50<1h"}, rates));
    EXPECT_EQ(outcome_of(run), Outcome::kFail);
    ASSERT_THAT(codes_of(run), ElementsAre("limit-missed", "stall"));
    EXPECT_THAT(run.findings[0].subjects, ElementsAre("near", "far"));
  }
}

TEST(RunVerdict, AStallInTheWarmUpEarnsNoPass) {
  const auto outcome_after = [](Nanos stall) {
    return outcome_of(run_of(slow_link(), plan_of(Procedure::kSingle, {"p99<20ms"}, {500}),
                             [=](StepResult& step) { step.stalls->in_warmup = stall; }));
  };
  EXPECT_EQ(outcome_after(400 * kMs), Outcome::kInconclusive);
  EXPECT_EQ(outcome_after(2 * kSecond), Outcome::kFail);
}

TEST(RunVerdict, ARunThatEndsEarlyDoesNotPass) {
  BenchResult run = run_of(slow_link(), plan_of(Procedure::kSingle, {"p99<20ms"}, {500}));
  const auto outcome_after = [&](const Error& error) {
    BenchResult ended = run;
    ended.fail(error);
    analyse(ended);
    return ended.outcome;
  };
  EXPECT_EQ(outcome_after(Error("stopped", {}, ErrorKind::kInterrupted)), Outcome::kInconclusive);
  EXPECT_EQ(outcome_after(Error("no answer")), Outcome::kFail);
}

TEST(RunVerdict, BesideASweepBandwidthIsThePeaksAndLatencyTheKnees) {
  const BenchResult run = run_of(slow_link(), plan_of(Procedure::kAutoSweep, {"rate>1.1k", "p50<500us"}));
  ASSERT_EQ(run.missed.size(), 2U);
  EXPECT_EQ(run.steps[run.missed[0].step].request.role, StepRole::kPeak);
  EXPECT_EQ(run.missed[1].step, run.curves[0].knee_step());
  EXPECT_EQ(outcome_of(run_of(slow_link(), plan_of(Procedure::kAutoSweep, {"rate>990"}))), Outcome::kPass);
}

TEST(RunVerdict, EachRepeatOfTheAnswerIsJudged) {
  BenchResult run = run_of(slow_link(), plan_of(Procedure::kAutoSweep, {"rate>990"}));
  const size_t count = run.steps.size();
  for (size_t index = 0; index < count; ++index) run.steps.emplace_back(StepResult(run.steps[index])).request.pass = 1;
  run.steps[count].ops /= 2;
  run.steps[count].update_rates();
  analyse(run);
  ASSERT_EQ(run.missed.size(), 1U);
  EXPECT_EQ(run.missed[0].step, count);
}

TEST(RunVerdict, BesideAnSloOnlyTheConfirmedStepIsJudged) {
  Plan plan = plan_of(Procedure::kSloSearch, {"p99<5ms"});
  plan.slo = Requirement::parse_slo("p99=5ms");
  EXPECT_EQ(outcome_of(run_of(slow_link(), plan)), Outcome::kPass);
  plan.requirements = {Requirement::parse("rate>2k")};
  EXPECT_EQ(outcome_of(run_of(slow_link(), plan)), Outcome::kFail);
}

TEST(RunVerdict, EveryStepOfATypedSweepIsJudged) {
  EXPECT_EQ(outcome_of(run_of(slow_link(), plan_of(Procedure::kSweep, {"p99<1h"}, {500, 1500}))), Outcome::kFail);
}

TEST(RunVerdict, LossBelowCapacityIsAFindingAndCanBeLimited) {
  const BenchResult run = run_of(slow_link(), plan_of(Procedure::kAutoSweep, {"loss<0.1%"}), losing(0.01));
  EXPECT_EQ(outcome_of(run), Outcome::kFail);
  ASSERT_THAT(codes_of(run), ElementsAre("limit-missed", "loss"));
  EXPECT_EQ(run.find("loss")->severity, Severity::kWarning);
  EXPECT_TRUE(run.steps[2].has(Flag::kLossy));
  EXPECT_EQ(run.explained_step, std::nullopt);
}

TEST(RunVerdict, DropsAtAQueueThatTheSweepOverfilledAreANote) {
  const BenchResult run = run_of(slow_link(), plan_of(Procedure::kAutoSweep, {"loss<0.1%"}), losing(0, 0.05));
  EXPECT_EQ(outcome_of(run), Outcome::kPass);
  ASSERT_THAT(codes_of(run), ElementsAre("loss"));
  EXPECT_EQ(run.findings[0].severity, Severity::kNote);
  for (const StepResult& step : run.steps) EXPECT_FALSE(step.has(Flag::kLossy));
}

TEST(RunVerdict, LossThatWasNotCountedOrIsTooSmallToShowIsInconclusive) {
  EXPECT_EQ(outcome_of(run_of(slow_link(), plan_of(Procedure::kSingle, {"loss<1%"}, {500}))), Outcome::kInconclusive);
  // 500 operations are 25,500 packets.
  const auto outcome_with = [](const char* limit) {
    return outcome_of(run_of(slow_link(), plan_of(Procedure::kSingle, {limit}, {500}), losing(0)));
  };
  EXPECT_EQ(outcome_with("loss<0.004%"), Outcome::kPass);
  EXPECT_EQ(outcome_with("loss<0.003%"), Outcome::kInconclusive);
}

// A sweep in which `harm` strikes the steps from `first` to `last`, counted from 0.
BenchResult sweep_harmed_in(size_t first, size_t last, const std::string& limit,
                            const std::function<void(StepResult&)>& harm) {
  size_t next = 0;
  return run_of(slow_link(), plan_of(Procedure::kAutoSweep, {limit}), [&](StepResult& step) {
    losing(0)(step);
    if (const size_t index = next++; index >= first && index <= last) harm(step);
  });
}

TEST(RunVerdict, AnOutageInAnyStepOfASearchEarnsNoPass) {
  const auto run_with = [](Nanos silence, double loss) {
    return sweep_harmed_in(3, 3, "rate>900", [=](StepResult& step) {
      losing(loss)(step);
      step.stalls->in_warmup = silence;
    });
  };
  const BenchResult cut = run_with(1100 * kMs, 0.001);
  EXPECT_EQ(outcome_of(cut), Outcome::kInconclusive);
  EXPECT_THAT(codes_of(cut), ElementsAre("not-judged", "loss", "stall"));
  EXPECT_EQ(outcome_of(run_with(1100 * kMs, 0)), Outcome::kPass);
  EXPECT_EQ(outcome_of(run_with(3 * kSecond, 0)), Outcome::kInconclusive);
}

TEST(RunVerdict, APeakThatALaterOverloadContradictsEarnsNoPass) {
  const auto quartered = [](StepResult& step) {
    step.ops = std::min<uint64_t>(step.ops, 250);
    step.update_rates();
    step.shortfall = std::max(1 - step.ops_per_s / step.offered_rate, 0.0);
    if (step.shortfall > 0.01 && step.kept_up()) step.flags.push_back(Flag::kSaturated);
  };
  EXPECT_EQ(outcome_of(sweep_harmed_in(1, 99, "rate>900", quartered)), Outcome::kInconclusive);
  EXPECT_EQ(outcome_of(sweep_harmed_in(8, 99, "rate>900", quartered)), Outcome::kInconclusive);
  EXPECT_EQ(outcome_of(sweep_harmed_in(1, 99, "rate>200", quartered)), Outcome::kPass);
}

TEST(RunVerdict, NorDoesLossThatEndedBeforeTheJudgedStep) {
  EXPECT_EQ(outcome_of(sweep_harmed_in(3, 5, "loss<0.1%", losing(0.02))), Outcome::kInconclusive);
  // The step at a twentieth of the rate has a fiftieth of the packets below capacity.
  EXPECT_EQ(outcome_of(sweep_harmed_in(2, 2, "loss<0.1%", losing(0.02))), Outcome::kPass);
}

TEST(RunVerdict, DoubtfulRetriesNeitherFailALimitOnLossNorEarnAPass) {
  const auto retrying = [](double share, RunEnd end) {
    return [=](StepResult& step) {
      const double sent = 50 * static_cast<double>(step.ops);
      const auto health_at = [&](RunEnd each) {
        return EndHealth{.loss = PacketLoss{.sent = sent, .doubtful = each == end ? std::round(share * sent) : 0}};
      };
      step.set_health(health_at(RunEnd::kClient), health_at(RunEnd::kServer));
    };
  };
  for (const RunEnd end : {RunEnd::kClient, RunEnd::kServer}) {
    const Plan plan = plan_of(Procedure::kSingle, {"loss<0.1%"}, {500});
    EXPECT_EQ(outcome_of(run_of(slow_link(), plan, retrying(0.0005, end))), Outcome::kPass);
    EXPECT_THAT(codes_of(run_of(slow_link(), plan, retrying(0.002, end))), ElementsAre("not-judged"));
    EXPECT_EQ(outcome_of(sweep_harmed_in(3, 5, "loss<0.1%", retrying(0.02, end))), Outcome::kInconclusive);
  }
}

TEST(RunVerdict, AStarvedEndIsNamedAndLeavesNoKnee) {
  const auto run_with = [](const EndHealth& client, const EndHealth& server) {
    return run_of(slow_link(), plan_of(Procedure::kAutoSweep, {"p99<1s"}),
                  [&](StepResult& step) { step.set_health(client, server); });
  };
  const BenchResult busy = run_with({.starved = 0.5}, {});
  EXPECT_EQ(busy.curves[0].knee_step(), std::nullopt);
  EXPECT_EQ(outcome_of(busy), Outcome::kInconclusive);
  ASSERT_THAT(codes_of(busy), ElementsAre("not-judged", "busy-host"));
  EXPECT_THAT(busy.findings[1].subjects, ElementsAre("near"));
  const BenchResult throttled = run_with({}, {.throttled = 0.5});
  ASSERT_THAT(codes_of(throttled), ElementsAre("not-judged", "throttled"));
  EXPECT_THAT(throttled.findings[1].subjects, ElementsAre("far"));
}

// Either a stall, or a link that is slow and loses packets.
struct Fault {
  Stall stall;
  size_t connections = 1;
  bool at_client = false;
  Nanos service = kMs;
  double loss = 0;
};

int below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

Fault any_fault() {
  if (below(3) == 0) return {.service = kMs + below(1500) * kMicrosecond, .loss = below(20) * 1e-4};
  return {{(100 + below(850)) * kMs, (1 + below(700)) * kMs}, 1U + below(3), below(2) == 0};
}

// By a clear margin, since the figures of two faults that hardly differ can round either way.
Fault worse_than(Fault fault) {
  const int by = 10 + below(40);
  if (fault.stall.length == 0) {
    fault.service += by * 20 * kMicrosecond;
    fault.loss += by * 1e-4;
    return fault;
  }
  const int way = below(3);
  if (way == 0) ++fault.connections;
  if (way == 1) fault.stall.length += by * 40 * kMs;
  if (way == 2) fault.stall = {fault.stall.start - by * kMs, fault.stall.length + by * kMs};
  return fault;
}

Outcome outcome_with(const Fault& fault, Simulation link, const Plan& plan) {
  for (size_t index = 0; index < link.queues.size(); ++index) {
    link.queues[index].service = fault.service;
    if (index < fault.connections && !fault.at_client) link.queues[index].stall = fault.stall;
  }
  if (fault.at_client) link.time.descheduled = fault.stall;
  return outcome_of(run_of(link, plan, losing(fault.loss))).value();
}

TEST(RunVerdict, AFaultThatIsLongerWiderOrWorseNeverImprovesTheOutcome) {
  EXPECT_TRUE(rc::check([] {
    Simulation link = slow_link(4, *rc::gen::element(1U, 16U, 1024U));
    link.time.tick = 50 * kMicrosecond;
    link.load.pacing->arrival = Arrival::parse(*rc::gen::element("constant", "poisson", "burst:20"));
    const double rate = *rc::gen::element(0, 100, 600);
    const char* const limit = *rc::gen::element("p50<30ms", "p99<100ms", "p99<1h", "max<300ms", "mean<50ms", "rate>350",
                                                "rate>2k", "loss<0.1%");
    const Plan plan = plan_of(Procedure::kSingle, {limit}, rate > 0 ? std::vector{rate} : std::vector<double>());
    const Fault fault = any_fault();
    const Fault worse = worse_than(fault);
    RC_ASSERT(outcome_with(worse, link, plan) >= outcome_with(fault, link, plan));
  }));
}

TEST(RunVerdict, NorDoesItBesideASearch) {
  EXPECT_TRUE(rc::check([] {
    Simulation link = slow_link();
    link.time.tick = 100 * kMicrosecond;
    Plan plan = plan_of(Procedure::kAutoSweep, {*rc::gen::element("max<200ms", "rate>600", "loss<0.1%")});
    if (*rc::gen::arbitrary<bool>()) {
      plan.procedure = Procedure::kSloSearch;
      plan.slo = Requirement::parse_slo("max=300ms");
    }
    const Fault fault = any_fault();
    const Fault worse = worse_than(fault);
    RC_ASSERT(outcome_with(worse, link, plan) >= outcome_with(fault, link, plan));
  }));
}

}  // namespace
}  // namespace rackgauge
