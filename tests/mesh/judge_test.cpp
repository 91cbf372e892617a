#include "mesh/judge.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <numeric>
#include <random>

#include "support/generators.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Way = Planted::Way;

constexpr size_t kForGood = std::numeric_limits<size_t>::max();
// With adapters that move the data, half of the simulated ports' 100 Gbit/s is expected.
const SurveyPlan kOffloaded{.load = LoadShape{.offloaded = true}};

Survey scanned(std::vector<Node> nodes, std::vector<Planted> faults, const SurveyPlan& plan = {}) {
  const size_t ranks = nodes.size();
  Survey survey{.fleet = Fleet(std::move(nodes), {})};
  run_survey(plan, simulated_measure(ranks, std::move(faults), 0), survey);
  return survey;
}

Judgement judged(size_t ranks, std::vector<Planted> faults, const SurveyPlan& plan = {}) {
  return judge(scanned(simulated_nodes(ranks), std::move(faults), plan));
}

// On ranks `first` and up.
std::vector<Planted> on_nodes(Rank first, size_t ranks, const Harm& harm, size_t last_round = kForGood) {
  std::vector<Planted> faults;
  for (size_t rank = first; rank < ranks; ++rank)
    faults.push_back({{static_cast<Rank>(rank)}, harm, Way::kBoth, last_round});
  return faults;
}

// "fail: rail-down node2 eth1", with each finding's code and subjects.
std::string gist(const Judgement& judgement) {
  std::string text(name_of(kOutcomes, judgement.outcome.value_or(Outcome::kPass)));
  for (const Finding& finding : judgement.findings) {
    EXPECT_FALSE(finding.message.empty() || finding.remedy.empty());
    text += ": " + finding.code;
    for (const std::string& subject : finding.subjects) text += ' ' + subject;
  }
  return text;
}

TEST(MeshJudge, ALimitOnLossThatCouldNotBeJudgedEarnsNoPass) {
  const Harm unproven = [](PathResult& result) { result.loss_is_unproven = true; };
  EXPECT_EQ(gist(judged(4, {{{1, 2}, unproven}})), "inconclusive: not-judged node1 node2 eth0");
}

TEST(MeshJudge, WorkersFarFromTheirAdapterGetANoteAndTheRackStillPasses) {
  Survey survey = scanned(simulated_nodes(4), {});
  const std::string verdict = verdict_line(survey, judge(survey));
  survey.add_numa(0, 2, EndNuma{.far_workers = 0});
  survey.add_numa(0, 2, EndNuma{.far_workers = 1});
  survey.add_numa(0, 3, EndNuma{.far_workers = 0});
  EXPECT_EQ(gist(judge(survey)), "pass: far-from-adapter node2 eth0");
  EXPECT_EQ(verdict_line(survey, judge(survey)), verdict);
}

TEST(MeshJudge, ARailThatIsSlowerEverywhereEarnsNoPassIfItHasTheFabricsCards) {
  const auto with_card = [](const char* card) {
    std::vector<Node> nodes = simulated_nodes(3, 2);
    for (Node& node : nodes) {
      for (Port& port : node.interfaces) port.is_hardware = true;
      node.interfaces[1].bits_per_s /= 2;
      node.cards = {{"eth0", "A"}, {"eth1", card}};
    }
    return gist(judge(scanned(nodes, {})));
  };
  EXPECT_EQ(with_card("A"), "inconclusive: port-rate node0 node1 node2 eth1");
  EXPECT_EQ(with_card("B"), "pass");
}

TEST(MeshJudge, ASoundRackPassesWithoutAFinding) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = any_from(2, 40);
    SurveyPlan plan = kOffloaded;
    plan.schedule.pattern = kPatterns[any_from(0, kPatterns.size() - 1)].value;
    const Survey survey = simulated_survey(ranks, simulated_measure(ranks, {}, 0.03, any_from(0, 9999)), plan);
    RC_ASSERT(gist(judge(survey)) == "pass");
  }));
}

TEST(MeshJudge, ARailThatIsDownFailsAndBlamesOnlyTheHostsOnWhichItIs) {
  std::vector<Node> nodes = simulated_nodes(4, 2);
  std::string hosts;
  for (Node& node : nodes) {
    node.interfaces[1].state = PortState::kNoLink;
    hosts += ' ' + node.host.name;
    EXPECT_EQ(gist(judge(scanned(nodes, {}))), "fail: rail-down" + hosts + " eth1");
  }
}

TEST(MeshJudge, ASparePortPassesAndARailThatMayBeLostDoesNot) {
  std::vector<Node> nodes = simulated_nodes(3, 2);
  for (const size_t rank : {1, 2}) nodes[rank].interfaces[1] = {.device = "eth1", .state = PortState::kNoLink};
  EXPECT_EQ(gist(judge(scanned(nodes, {}))), "inconclusive: untested node0 node1 node2 eth1");
  nodes[0].interfaces[1] = nodes[1].interfaces[1];
  EXPECT_EQ(gist(judge(scanned(nodes, {}))), "pass");
}

TEST(MeshJudge, APortThatWentDownAfterItsLastMeasurementFails) {
  std::vector<Node> nodes = simulated_nodes(4);
  Survey survey{.fleet = Fleet(nodes, {})};
  nodes[1].interfaces[0].state = PortState::kNoLink;
  run_survey({}, simulated_measure(4, {}), survey, [&] { return nodes; });
  EXPECT_EQ(gist(judge(survey)), "fail: rail-down node1 eth0");
}

TEST(MeshJudge, ARankThatNoRoundMeasuredDoesNotPass) {
  EXPECT_EQ(gist(judged(5, {}, {.schedule = {.pattern = Pattern::kBisection, .rounds = 1}})),
            "inconclusive: untested node4 eth0");
}

TEST(MeshJudge, OneSoundPairShowsThatMostNodesAreSlow) {
  const Harm slow = limited_to(kSoundBytesPerS * 0.7F);
  EXPECT_EQ(gist(judged(6, on_nodes(2, 6, slow))), "fail: low-bandwidth node2 node3 node4 node5 eth0");
  EXPECT_EQ(gist(judged(6, on_nodes(2, 6, losing(0.003F)))), "fail: loss node2 node3 node4 node5 eth0");
  const Harm late = [](PathResult& result) { result.p50 = 20 * kSoundP50; };
  EXPECT_EQ(gist(judged(6, on_nodes(2, 6, late))), "fail: high-latency node2 node3 node4 node5 eth0");
  const Survey survey = scanned(simulated_nodes(16), on_nodes(2, 16, slow));
  EXPECT_EQ(survey.verdicts.suspects.size(), 14);
  EXPECT_THAT(verdict_line(survey, judge(survey)), testing::StartsWith("check the fabric"));
}

TEST(MeshJudge, APairThatWasFastOnlyOnceIsNotTheNorm) {
  EXPECT_EQ(gist(judged(8, {{{1, 2}, slowed_to(2), Way::kBoth, 7}})), "pass");
}

TEST(MeshJudge, ThePortsRateShowsThatAllNodesAreSlowUnlessTheCpusMayBeTheLimit) {
  const std::string all = "fail: below-line-rate node0 node1 node2 eth0";
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, limited_to(6.2e9)), kOffloaded)), all);
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, limited_to(6.3e9)), kOffloaded)), "pass");
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, limited_to(1e9)))), "pass");
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, limited_to(1e9)), {.threads = 8})), all);
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, limited_to(1e8)))), all);
  EXPECT_EQ(judged(3, on_nodes(0, 3, limited_to(1e8), 3)).outcome, Outcome::kInconclusive);
}

TEST(MeshJudge, AVirtualInterfaceNeedsOnlyATwentiethOfItsNominalRate) {
  std::vector<Node> nodes = simulated_nodes(3);
  for (Node& node : nodes) {
    node.interfaces[0].is_hardware = false;
    node.interfaces[0].bits_per_s = 10'000'000'000;
  }
  EXPECT_EQ(judge(scanned(nodes, on_nodes(0, 3, limited_to(63e6)))).outcome, Outcome::kPass);
  EXPECT_EQ(judge(scanned(nodes, on_nodes(0, 3, limited_to(62e6)))).outcome, Outcome::kFail);
}

TEST(MeshJudge, PortsThatCameUpAtALowerRateFailThoughTheLoadFillsNone) {
  std::vector<Node> nodes = simulated_nodes(5);
  for (const size_t rank : {2, 3, 4}) nodes[rank].interfaces[0].bits_per_s *= 2;
  EXPECT_EQ(gist(judge(scanned(nodes, {}))), "fail: port-rate node0 node1 eth0");
  for (const size_t rank : {2, 3}) nodes[rank].interfaces[0].bits_per_s /= 2;
  EXPECT_EQ(gist(judge(scanned(nodes, {}))), "inconclusive: port-rate node0 node1 node2 node3 eth0");
}

TEST(MeshJudge, ASlowTargetOfManyToOneIsNamed) {
  const SurveyPlan plan{.schedule = {.pattern = Pattern::kManyToOne, .target = 2}};
  EXPECT_EQ(gist(judged(6, {{{2}, slowed_to(0.5), Way::kInward}}, plan)), "fail: low-bandwidth node2 eth0");
  EXPECT_EQ(gist(judged(6, {{{2}, slowed_to(0.001F), Way::kInward}}, plan)), "fail: low-bandwidth node2 eth0");
}

TEST(MeshJudge, LossOrBusyHostsThroughoutDoNotPass) {
  for (const float share : {0.002F, 0.01F})
    EXPECT_EQ(gist(judged(3, on_nodes(0, 3, losing(share)))), "inconclusive: loss node0 node1 node2 eth0");
  const Harm loses_when_idle = [](PathResult& result) {
    losing(0.01F)(result);
    result.lost_without_overload = true;
  };
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, loses_when_idle))), "fail: loss node0 node1 node2 eth0");
  EXPECT_EQ(gist(judged(3, on_nodes(0, 3, [](PathResult& result) { result.sender.cpu_wait = 0.4F; }))),
            "inconclusive: busy-host node0 node1 node2 eth0");
}

TEST(MeshJudge, BurstsOfLossThroughoutBlameNoNodeThoughSomePathsAreLucky) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    // Each measurement loses 0.4% three times on average, and one in twenty loses nothing.
    const Harm bursts = [random = std::make_shared<std::mt19937_64>(seed)](PathResult& result) {
      losing(0.004F * static_cast<float>(std::poisson_distribution(3.0)(*random)))(result);
    };
    EXPECT_EQ(gist(judged(4, on_nodes(0, 4, bursts))), "inconclusive: loss node0 node1 node2 node3 eth0") << seed;
  }
  EXPECT_EQ(gist(judged(4, on_nodes(2, 4, losing(0.01F)))), "fail: loss node2 eth0: loss node3 eth0");
}

TEST(MeshJudge, BusyHostsDoNotHideALossyNode) {
  std::vector<Planted> faults = on_nodes(0, 4, [](PathResult& result) { result.sender.cpu_wait = 0.4F; });
  faults.push_back({{2}, losing(0.005F)});
  EXPECT_EQ(gist(judged(4, faults)), "fail: loss node2 eth0");
}

TEST(MeshJudge, APacedLoadThatNoPairCarriesDoesNotPass) {
  const auto carrying = [](float share) {
    return on_nodes(0, 3, [=](PathResult& result) {
      result.target_ops_per_s = kSoundBytesPerS / share / static_cast<float>(result.size);
      result.flags |= 1U << static_cast<unsigned>(Flag::kSaturated);
    });
  };
  EXPECT_EQ(gist(judged(3, carrying(0.61F), kOffloaded)), "inconclusive: saturated node0 node1 node2 eth0");
  EXPECT_EQ(gist(judged(3, carrying(0.97F), kOffloaded)), "pass");
}

TEST(MeshJudge, ANodeWhoseOnlyPartnersAreSlowIsNotNamed) {
  EXPECT_EQ(gist(judged(3, {{{1}, slowed_to(0.2F), Way::kOutward}, {{2}, slowed_to(0.2F), Way::kOutward}})),
            "fail: low-bandwidth node1 node2 eth0");
}

TEST(MeshJudge, TheDirectionOfAReadIsThatOfItsData) {
  const Harm slow_read = [](PathResult& result) {
    slowed_to(0.1F)(result);
    result.is_read = true;
  };
  EXPECT_THAT(scanned(simulated_nodes(6), {{{2}, slow_read, Way::kInward}}).verdicts.suspects,
              ElementsAre(testing::Field(&Suspect::reason, HasSubstr("when it sends"))));
}

TEST(MeshJudge, ANodeThatWasCutOffAndCameBackIsFlapping) {
  // The scan of 8 ranks has 7 rounds, and 3 passes of retests follow.
  for (const size_t last_round : {2, 7, 8, 9, 10}) {
    const Survey survey = scanned(simulated_nodes(8), {{{3}, blocked(), Way::kBoth, last_round}});
    EXPECT_EQ(gist(judge(survey)), last_round < 10 ? "fail: flapping node3 eth0" : "fail: unreachable node3 eth0");
    EXPECT_THAT(survey.verdicts.suspects, ElementsAre(testing::Field(&Suspect::ranks, ElementsAre(3))));
    EXPECT_THAT(survey.verdicts.unstable, IsEmpty());
  }
  EXPECT_EQ(gist(judged(8, {{{2, 6}, blocked(), Way::kBoth, 7}})), "fail: flapping node2 node6 eth0");
  EXPECT_EQ(gist(judged(8, {{{3}, [](PathResult& result) { result.had_outage = true; }, Way::kBoth, 2}})),
            "fail: flapping node3 eth0");
}

TEST(MeshJudge, NodesThatAreCutOffInOneDirectionDoNotMakeEachOtherFlap) {
  for (const Way way : {Way::kOutward, Way::kInward}) {
    EXPECT_EQ(gist(judged(12, {{{3}, blocked(), way}, {{7}, blocked(), way}})),
              "fail: unreachable node3 eth0: unreachable node7 eth0");
  }
}

TEST(MeshJudge, AnOutageOfTheWholeFabricBlamesNoNode) {
  const Survey survey = scanned(simulated_nodes(16), on_nodes(0, 16, blocked(), 2));
  EXPECT_THAT(survey.verdicts.suspects, testing::Each(testing::Property(&Suspect::is_node, false)));
  EXPECT_THAT(judge(survey).findings, ElementsAre(testing::Field(&Finding::code, "flapping")));
}

TEST(MeshJudge, ANodeThatWasSlowOnlyForTheWholeScanIsInconclusive) {
  EXPECT_EQ(gist(judged(8, {{{5}, slowed_to(0.1F), Way::kBoth, 7}})), "inconclusive: unstable node5 eth0");
}

TEST(MeshJudge, NoNodeBehindABadUplinkIsToBeReplaced) {
  for (const auto& [ranks, on_one_leaf] : {std::pair<Rank, Rank>(8, 4), {8, 2}, {16, 5}}) {
    std::vector<Planted> faults;
    for (Rank near = 0; near < on_one_leaf; ++near) {
      for (Rank far = on_one_leaf; far < ranks; ++far) faults.push_back({{near, far}, slowed_to(0.2F)});
    }
    const Survey survey = scanned(simulated_nodes(ranks), faults);
    const Judgement judgement = judge(survey);
    EXPECT_THAT(verdict_line(survey, judgement), Not(HasSubstr("replace")));
    ASSERT_EQ(judgement.findings.size(), 1);
    EXPECT_EQ(judgement.findings.front().subjects.size(), ranks + 1);
  }
}

TEST(MeshJudge, AnInterruptedRunIsInconclusiveUnlessItHadAlreadyFailed) {
  const auto outcome_of = [](std::vector<Planted> faults, ErrorKind kind) {
    Survey survey{.fleet = Fleet(simulated_nodes(6), {})};
    const Measure measure = simulated_measure(6, std::move(faults));
    try {
      run_survey(
          {},
          [&](const Batch& batch, ResultLog& results) {
            if (results.batches.size() > 3) throw Error("it stops here", {}, kind);
            measure(batch, results);
          },
          survey);
    } catch (const Error& error) {
      survey.failure = error;
    }
    return judge(survey).outcome;
  };
  EXPECT_EQ(outcome_of({}, ErrorKind::kInterrupted), Outcome::kInconclusive);
  EXPECT_EQ(outcome_of({{{1}, blocked()}}, ErrorKind::kInterrupted), Outcome::kFail);
  EXPECT_EQ(outcome_of({}, ErrorKind::kFailed), Outcome::kFail);
}

// A fault of some nodes of a rack whose pairs are all tested.
struct NodeFault {
  // From the mildest: shares of the sound bandwidth, and then 0 for cut off.
  static constexpr std::array kShares = {0.9F, 0.75F, 0.55F, 0.3F, 0.01F, 0.0F};

  static NodeFault any() {
    NodeFault fault{.order = std::vector<Rank>(any_from(4, 12)), .way = static_cast<Way>(any_from(0, 2))};
    std::iota(fault.order.begin(), fault.order.end(), 0);
    std::ranges::shuffle(fault.order, std::mt19937_64(any_from(0, 9999)));
    fault.width = any_from(1, fault.order.size() - 2);
    fault.strength = any_from(0, kShares.size() - 1);
    fault.first_round = any_from(1, fault.rounds());
    fault.last_round = any_from(0, 1) == 0 ? kForGood : any_from(fault.first_round, fault.rounds() + 8);
    return fault;
  }

  size_t rounds() const { return order.size() - 1 + order.size() % 2; }

  Outcome outcome() const {
    const Harm harm = kShares[strength] == 0 ? blocked() : limited_to(kShares[strength] * kSoundBytesPerS);
    std::vector<Planted> faults;
    for (const Rank rank : std::span(order).first(width))
      faults.push_back({{rank}, harm, way, last_round, 0, first_round});
    return judged(order.size(), faults, kOffloaded).outcome.value_or(Outcome::kPass);
  }

  std::vector<Rank> order;  // In which the fault spreads.
  Way way;
  size_t width = 0;
  size_t strength = 0;
  size_t first_round = 0;
  size_t last_round = 0;
};

TEST(MeshJudge, AWorseFaultNeverHasABetterOutcome) {
  EXPECT_TRUE(rc::check([] {
    const NodeFault fault = NodeFault::any();
    NodeFault worse = fault;
    worse.strength = any_from(fault.strength, NodeFault::kShares.size() - 1);
    RC_ASSERT(worse.outcome() >= fault.outcome());
  }));
}

TEST(MeshJudge, ALongerFaultNeverHasABetterOutcome) {
  EXPECT_TRUE(rc::check([] {
    const NodeFault fault = NodeFault::any();
    NodeFault longer = fault;
    longer.first_round = any_from(1, fault.first_round);
    if (fault.last_round != kForGood)
      longer.last_round = any_from(0, 1) == 0 ? kForGood : fault.last_round + any_from(0, 8);
    RC_ASSERT(longer.outcome() >= fault.outcome());
  }));
}

TEST(MeshJudge, AWiderFaultNeverHasABetterOutcome) {
  EXPECT_TRUE(rc::check([] {
    const NodeFault fault = NodeFault::any();
    NodeFault wider = fault;
    // Without a sound pair, only a fault that leaves less than half of the ports' rate can be seen.
    const bool needs_a_sound_pair = NodeFault::kShares[fault.strength] * kSoundBytesPerS > 6.25e9;
    wider.width = any_from(fault.width, fault.order.size() - (needs_a_sound_pair ? 2 : 0));
    RC_ASSERT(wider.outcome() >= fault.outcome());
  }));
}

}  // namespace
}  // namespace rackgauge::mesh
