#include <fmt/format.h>
#include <rapidcheck.h>

#include "base/mix.h"
#include "base/text.h"
#include "mesh/judge.h"
#include "result/bench/tail.h"
#include "support/errors.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

using ::testing::StartsWith;
using Names = std::vector<std::vector<Rank>>;
using Way = Planted::Way;

const SurveyPlan kAllPairs{.schedule = {.rounds = kAllRounds}};

Names names_of(const std::vector<Suspect>& suspects) {
  Names names(suspects.size());
  std::ranges::transform(suspects, names.begin(), &Suspect::ranks);
  return names;
}

std::string verdict_of(const Survey& survey) { return verdict_line(survey, judge(survey)); }

Survey survey_of(size_t ranks, std::vector<Planted> faults, const SurveyPlan& plan = {}, size_t rails = 1) {
  return simulated_survey(ranks, simulated_measure(ranks, std::move(faults), 0), plan, rails);
}

Names suspects_of(size_t ranks, std::vector<Planted> faults, const SurveyPlan& plan = {}) {
  return names_of(survey_of(ranks, std::move(faults), plan).verdicts.suspects);
}

Rank any_below(size_t count) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, count)); }

Planted any_fault_of(std::vector<Rank> ranks) {
  const std::array harms = {slowed_to(0.5), delayed_by(4), losing(0.01F), blocked()};
  return {std::move(ranks), harms[any_below(harms.size())], static_cast<Way>(any_below(3))};
}

Names noisy_suspects_of(size_t ranks, std::vector<Planted> faults, const SurveyPlan& plan) {
  const Measure measure = simulated_measure(ranks, std::move(faults), 0.03, any_below(10'000));
  return names_of(simulated_survey(ranks, measure, plan).verdicts.suspects);
}

TEST(MeshVerdict, NoiseMakesNoSuspect) {
  EXPECT_TRUE(rc::check([] { RC_ASSERT(noisy_suspects_of(2 + any_below(60), {}, {}).empty()); }));
}

TEST(MeshVerdict, ABadNodeIsNamedAloneHoweverFewTheRounds) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = 4 + any_below(40);
    const Rank bad = any_below(ranks);
    const SurveyPlan plan{.schedule = {.rounds = 1 + any_below(12)}};
    RC_ASSERT(noisy_suspects_of(ranks, {any_fault_of({bad})}, plan) == Names{{bad}});
  }));
}

TEST(MeshVerdict, ABadLinkIsNamedAlone) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = 3 + any_below(30);
    const Rank upper = 1 + any_below(ranks - 1);
    const std::vector link = {any_below(upper), upper};
    RC_ASSERT(noisy_suspects_of(ranks, {any_fault_of(link)}, kAllPairs) == Names{link});
  }));
}

TEST(MeshVerdict, TwoNodesAndALinkAreToldApart) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = 7 + any_below(20);
    const auto four = *rc::gen::unique<std::vector<Rank>>(
        4, rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Rank>(0, static_cast<Rank>(ranks))));
    const Names planted = {{std::min(four[0], four[1])},
                           {std::max(four[0], four[1])},
                           {std::min(four[2], four[3]), std::max(four[2], four[3])}};
    std::vector<Planted> faults(planted.size());
    std::ranges::transform(planted, faults.begin(), any_fault_of);
    RC_ASSERT(noisy_suspects_of(ranks, faults, kAllPairs) == planted);
  }));
}

TEST(MeshVerdict, HalfTheFleetMayBeSlow) {
  for (const size_t ranks : {4, 6, 8, 16, 100}) {
    Names slow;
    std::vector<Planted> faults;
    for (size_t rank = 0; rank < ranks; rank += 2) {
      faults.push_back(
          {slow.emplace_back(1, rank), [](PathResult& result) { result.bytes_per_s = kSoundBytesPerS / 2; }});
    }
    EXPECT_EQ(suspects_of(ranks, faults), slow) << ranks;
  }
}

TEST(MeshVerdict, TheWordsNameTheHostItsPortAndTheFigures) {
  EXPECT_EQ(
      verdict_of(survey_of(512, {{{317}, slowed_to(0.5), Way::kInward}})),
      "replace node317 [eth0]: 40.0 Gbit/s (40.5% of line rate) against a baseline of 80.0 Gbit/s when it receives, "
      "with 8 of 8 partners and in 3 of 3 retests; neither the tail nor the counters show whether the host or the "
      "network is the cause");
  EXPECT_EQ(verdict_of(survey_of(8, {{{1}, blocked()}, {{2, 6}, slowed_to(0.5)}, {{3, 4}, delayed_by(3)}})),
            "replace node1 [eth0]; check the links node2 [eth0] - node6 [eth0] and node3 [eth0] - node4 [eth0]");
}

TEST(MeshVerdict, ThreeRanksAreEnoughToNameANodeAndTwoAreNot) {
  for (const Rank bad : {0, 1, 2}) EXPECT_EQ(suspects_of(3, {{{bad}, slowed_to(0.5)}}), Names{{bad}});
  EXPECT_THAT(verdict_of(survey_of(2, {{{1}, slowed_to(0.5), Way::kOutward}})),
              AllOf(StartsWith("check the link node0"), HasSubstr("node1 -> node0"), HasSubstr("a third rank")));
  EXPECT_THAT(verdict_of(survey_of(2, {{{1}, slowed_to(0.5)}})), HasSubstr("can only be compared with each other"));
}

TEST(MeshVerdict, NoSuspectSaysHowMuchWasTested) {
  EXPECT_EQ(verdict_of(survey_of(16, {})), "no suspect among 16 ranks");
  EXPECT_EQ(verdict_of(survey_of(100, {})), "no suspect among 100 ranks, on the 800 of 9900 paths that were tested");
}

TEST(MeshVerdict, WhatDoesNotLastIsUnstable) {
  // The scan has 63 rounds, and the first retest is the 64th.
  for (const Planted& outlier :
       {Planted{{2, 6}, slowed_to(0.1F), Way::kBoth, 65}, Planted{{5}, delayed_by(9), Way::kBoth, 10}}) {
    const Survey survey = survey_of(64, {outlier}, kAllPairs);
    EXPECT_EQ(names_of(survey.verdicts.unstable), Names{outlier.ranks});
    EXPECT_EQ(verdict_of(survey), "no suspect among 64 ranks; 1 temporary slowdown did not last");
  }
}

TEST(MeshVerdict, AnOutlierIsOffByBothTheRatioAndTheFloor) {
  EXPECT_EQ(suspects_of(8, {{{5}, slowed_to(0.81F)}, {{6}, delayed_by(1.9F)}}), Names{});
  EXPECT_EQ(suspects_of(8, {{{5}, slowed_to(0.79F)}, {{6}, delayed_by(2.1F)}}), (Names{{5}, {6}}));
  const SurveyPlan floors{.bandwidth_floor = 0.6 * kSoundBytesPerS, .latency_floor = 20 * kMicrosecond};
  EXPECT_EQ(suspects_of(8, {{{5}, slowed_to(0.5)}, {{6}, delayed_by(4)}}, floors), Names{});
  EXPECT_EQ(suspects_of(8, {{{5}, slowed_to(0.3F)}, {{6}, delayed_by(6)}}, floors), (Names{{5}, {6}}));
}

TEST(MeshVerdict, ANodeWithSomeBadLinksIsCheckedAndNotReplaced) {
  const Survey survey = survey_of(16, {{{9, 1}, blocked()}, {{9, 2}, blocked()}, {{9, 3}, blocked()}});
  EXPECT_THAT(verdict_of(survey), AllOf(StartsWith("check node9 [eth0]: "), HasSubstr("with 3 of 15 partners")));
}

TEST(MeshVerdict, ABadSwitchThatTakesAShareOfAllPathsBlamesNoNode) {
  constexpr size_t kRanks = 256;
  for (const auto& [percent, plan] : {std::pair(5U, SurveyPlan()), {5U, kAllPairs}, {15U, kAllPairs}}) {
    const auto is_routed_badly = [most = percent](Rank one, Rank other) {
      return mix(std::min(one, other) * kRanks + std::max(one, other)) % 100 < most;
    };
    std::vector<Planted> faults;
    for (size_t rank = 0; rank < kRanks; ++rank) {
      const Harm harm = [&](PathResult& result) {
        result.bytes_per_s /= is_routed_badly(result.path.from, result.path.to) ? 2 : 1;
      };
      faults.push_back({{static_cast<Rank>(rank)}, harm, Way::kOutward});
    }
    const Survey survey = survey_of(kRanks, faults, plan);
    EXPECT_THAT(verdict_of(survey), StartsWith("check the links "));
    for (const Suspect& link : survey.verdicts.suspects) EXPECT_TRUE(is_routed_badly(link.ranks[0], link.ranks.back()));
    // 38 bad partners of a rank are more than its retests have room for.
    if (percent == 15) {
      EXPECT_GT(survey.verdicts.not_retested, 0);
    }
  }
}

TEST(MeshVerdict, EachRailIsJudgedByItself) {
  const auto on_rail = [](uint8_t rail, Rank rank) {
    return Planted{.ranks = {rank}, .harm = slowed_to(0.5), .rail = rail};
  };
  EXPECT_EQ(verdict_of(survey_of(8, {on_rail(1, 2), on_rail(3, 2), on_rail(2, 7)}, {}, 4)),
            "replace node2 [eth1, eth3] and node7 [eth2]");
}

TEST(MeshVerdict, ABusyHostsCulpritIsTheOneAtItsOwnEnd) {
  const Harm waiting = [](PathResult& result) { result.receiver.cpu_wait = 0.6F; };
  const Measure plain = simulated_measure(8, {{{5}, delayed_by(9), Way::kInward}, {{5}, waiting, Way::kInward}}, 0);
  const Survey survey = simulated_survey(8, [&](const Batch& batch, ResultLog& results) {
    const size_t first = results.all.size();
    plain(batch, results);
    for (size_t index = first; index < results.all.size(); ++index)
      results.all[index].culprits = results.culprits.intern({.of_wait = {{{.name = "cron"}}, {{.name = "backup"}}}});
  });
  EXPECT_EQ(survey.verdicts.suspects.at(0).culprit.value().name, "backup");
  EXPECT_THAT(verdict_of(survey), HasSubstr("`backup` ran on node5's CPU"));
}

TEST(MeshVerdict, TheCountersAndTheTailTellHostFromNetwork) {
  const auto side_with = [](const Harm& sign) {
    const Survey survey = survey_of(8, {{{5}, delayed_by(9), Way::kInward}, {{5}, sign, Way::kInward}});
    return survey.verdicts.suspects.at(0).side;
  };
  const auto tail_in = [](Cause cause) {
    return [=](PathResult& result) { result.tail_percent[static_cast<size_t>(cause)] = 90; };
  };
  EXPECT_EQ(side_with([](PathResult& result) { result.receiver.cpu_wait = 0.6F; }), Side::kHost);
  EXPECT_EQ(side_with(tail_in(Cause::kServer)), Side::kHost);
  EXPECT_EQ(side_with(losing(0.01F)), Side::kNetwork);
  EXPECT_EQ(side_with([](PathResult& result) { result.sender.congestion = 400; }), Side::kNetwork);
  EXPECT_EQ(side_with(tail_in(Cause::kLink)), Side::kNetwork);
  EXPECT_EQ(side_with(tail_in(Cause::kClient)), Side::kUnknown);
  EXPECT_EQ(side_with(tail_in(Cause::kLoad)), Side::kUnknown);
  EXPECT_EQ(side_with([](PathResult& result) { result.sender.retransmits = result.resent = 1; }), Side::kUnknown);
  const auto queued = [](float cpu_wait) {
    return [=](PathResult& result) {
      result.flags = 1U << static_cast<unsigned>(Flag::kSaturated);
      result.sender.cpu_wait = result.receiver.cpu_wait = cpu_wait;
    };
  };
  EXPECT_EQ(side_with(queued(0)), Side::kNetwork);
  EXPECT_EQ(side_with(queued(0.5F)), Side::kUnknown);
  const Harm busy = [](PathResult& result) { result.flags = 1U << static_cast<unsigned>(Flag::kGeneratorBound); };
  const Survey survey = survey_of(8, {{{5}, slowed_to(0.5), Way::kOutward}, {{5}, busy, Way::kOutward}});
  EXPECT_THAT(verdict_of(survey), HasSubstr("the signs point to the host: node5 was too busy"));
  EXPECT_THAT(verdict_of(survey), StartsWith("check node5"));
}

TEST(MeshVerdict, ALowLinkRateOrSoundEndsPointToTheNetwork) {
  std::vector<Node> nodes = simulated_nodes(8);
  nodes[5].interfaces[0].bits_per_s /= 4;
  Survey survey{.fleet = Fleet(nodes, {})};
  run_survey({}, simulated_measure(8, {{{5}, slowed_to(0.25)}, {{1, 2}, slowed_to(0.25)}}, 0), survey);
  EXPECT_THAT(survey.verdicts.suspects,
              ElementsAre(testing::Field(&Suspect::evidence, "its link runs at 25.0 Gbit/s"),
                          testing::Field(&Suspect::evidence, "both ends are healthy with other partners")));
}

TEST(MeshVerdict, ATransportThatWorksNowhereIsAFailureAndNoVerdict) {
  const Harm fails = [](PathResult& result) { result.status = PathStatus::kFailed; };
  EXPECT_THAT(error_of([&] { survey_of(3, {{{0}, fails}, {{1}, fails}}); }), HasSubstr("no pair could be measured"));
  EXPECT_EQ(suspects_of(3, {{{1}, fails}}), Names{{1}});
}

TEST(MeshVerdict, AStarvedSenderLowersTheFairnessAndIsRetestedInCompany) {
  const SurveyPlan plan{.schedule = {.pattern = Pattern::kManyToOne}};
  const Measure alone = simulated_measure(5, {}, 0);
  const Survey survey = simulated_survey(
      5,
      [&](const Batch& batch, ResultLog& results) {
        alone(batch, results);
        if (batch.together) results.all.back().bytes_per_s /= 4;
      },
      plan);
  std::vector<double> fairness;
  simulated_result(survey, plan).groups.for_each([&](const SenderGroup& group) { fairness.push_back(group.fairness); });
  EXPECT_THAT(fairness, ElementsAre(testing::DoubleNear(13.0 * 13 / (4 * (3 * 16 + 1)), 1e-6)));
  EXPECT_EQ(names_of(survey.verdicts.suspects), (Names{{0, 4}}));
}

}  // namespace
}  // namespace rackgauge::mesh
