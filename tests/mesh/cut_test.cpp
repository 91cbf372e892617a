#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "mesh/judge.h"
#include "support/generators.h"
#include "support/simulated_fat_tree.h"

namespace rackgauge::mesh {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Groups = std::vector<std::vector<Rank>>;

Measure hosts_of(const FatTree& tree, std::vector<Planted> faults = {}, double noise = 0, uint64_t seed = 1) {
  return simulated_measure(tree.leaf_of.size(), std::move(faults), noise, seed);
}

// "cut low-bandwidth leaf1", for each suspect.
std::vector<std::string> causes(const Survey& survey) {
  std::vector<std::string> words;
  for (const Suspect& suspect : survey.verdicts.suspects) {
    words.push_back(fmt::format("{} {}", name_of(kSuspectKinds, suspect.kind), name_of(kDefects, suspect.defect)));
    for (const std::string& name : suspect.switches) words.back() += ' ' + name;
    if (suspect.is_node()) words.back() += fmt::format(" {}", suspect.ranks.front());
  }
  return words;
}

Harm black_hole(uint16_t mtu) {
  return [=](PathResult& result) {
    blocked()(result);
    result.path_mtu = mtu;
  };
}

TEST(MeshCut, ABadUplinkIsOneCutInAnyOrderOfRanksWithoutAMap) {
  EXPECT_TRUE(rc::check([] {
    const size_t on_a_leaf = any_from(2, 12);
    const size_t leaves = any_from(2, 8);
    FatTree tree(on_a_leaf * leaves, on_a_leaf, any_from(0, 9999));
    const std::array harms = {slowed_to(0.5), delayed_by(4), losing(0.01F), blocked()};
    const size_t leaf = any_from(0, leaves - 1);
    tree.faults = {{leaf, harms[any_from(0, harms.size() - 1)], static_cast<Planted::Way>(any_from(0, 2))}};
    const Survey survey = tree.survey(hosts_of(tree, {}, 0.02, any_from(0, 9999)), false);
    RC_ASSERT(survey.verdicts.suspects.size() == size_t{1});
    Groups expected = {tree.ranks_on(leaf), {}};
    std::ranges::set_difference(survey.fleet.all_ranks(), expected.front(), std::back_inserter(expected.back()));
    RC_ASSERT(std::ranges::is_permutation(survey.verdicts.suspects.front().groups, expected));
    RC_ASSERT(hosts_to_drain(survey).empty());
  }));
}

TEST(MeshCut, TheVerdictNamesBothGroupsAndWithAMapTheSwitches) {
  FatTree tree(8, 4);
  tree.faults = {{0, slowed_to(0.2F)}};
  const auto advice = [&](bool has_map) {
    const Survey survey = tree.survey(hosts_of(tree), has_map);
    const std::string verdict = verdict_line(survey, judge(survey));
    return verdict.substr(0, verdict.find(':'));
  };
  EXPECT_EQ(advice(false), "check the path between node[0-3] and node[4-7] [eth0]");
  EXPECT_EQ(advice(true), "check the uplinks of leaf0 and leaf1, between node[0-3] and node[4-7] [eth0]");
}

TEST(MeshCut, ABadNodeBehindABadUplinkIsNamedBesideItAndIsTheOnlyOneToDrain) {
  for (const size_t ranks : {12, 256}) {
    for (const bool has_map : {false, true}) {
      FatTree tree(ranks, 4, 7);
      tree.faults = {{1, losing(0.01F)}};
      const Rank bad = tree.ranks_on(1)[2];
      const Survey survey = tree.survey(hosts_of(tree, {{{bad}, slowed_to(0.5)}}), has_map);
      EXPECT_THAT(causes(survey),
                  ElementsAre(has_map ? "cut loss leaf1" : "cut loss", fmt::format("node low-bandwidth {}", bad)));
      EXPECT_THAT(hosts_to_drain(survey), ElementsAre(fmt::format("node{}", bad)));
    }
  }
}

TEST(MeshCut, ABadNodeThatIsFasterThanTheUplinkIsPlacedOnItsSide) {
  FatTree tree(8, 4);
  tree.faults = {{0, limited_to(1e9)}};
  const Survey survey = tree.survey(hosts_of(tree, {{{1}, limited_to(5e9)}}), false);
  EXPECT_THAT(causes(survey), ElementsAre("cut low-bandwidth", "node low-bandwidth 1"));
  EXPECT_EQ(survey.verdicts.suspects.at(0).groups, (Groups{{0, 1, 2, 3}, {4, 5, 6, 7}}));
}

TEST(MeshCut, BadNodesOnOneLeafAreNoCutAndWithAMapAllOfThemAreTheirSwitch) {
  const FatTree tree(12, 3);
  std::vector<Planted> faults = {{{3}, limited_to(1e9)}, {{4}, limited_to(1e9)}};
  EXPECT_THAT(causes(tree.survey(hosts_of(tree, faults), true)),
              ElementsAre("node low-bandwidth 3", "node low-bandwidth 4"));
  faults.push_back({{5}, limited_to(1e9)});
  const Survey survey = tree.survey(hosts_of(tree, faults), true);
  EXPECT_THAT(causes(survey), ElementsAre("switch low-bandwidth leaf1"));
  EXPECT_THAT(hosts_to_drain(survey), IsEmpty());
}

TEST(MeshCut, ANodeWithNoSoundHostOnItsLeafIsDrainedOnlyIfItIsFarWorseThanAnotherThere) {
  FatTree tree(8, 2);
  tree.faults = {{1, limited_to(2e9)}};
  for (const Harm& harm : {limited_to(5e8), blocked()}) {
    const Survey survey = tree.survey(hosts_of(tree, {{{3}, harm}}), true);
    EXPECT_THAT(causes(survey), ElementsAre("node low-bandwidth leaf1 2", testing::EndsWith(" 3")));
    EXPECT_THAT(hosts_to_drain(survey), ElementsAre("node3"));
  }
}

TEST(MeshCut, TheRanksOfOneBadHostAreNoCut) {
  std::vector<Node> nodes = simulated_nodes(8);
  nodes[1].host = nodes[0].host;
  const Harm unless_local = [](PathResult& result) {
    result.bytes_per_s /= result.path.from + result.path.to == 1 ? 1 : 10;
  };
  Survey survey{.fleet = Fleet(nodes, {})};
  run_survey({}, simulated_measure(8, {{{0}, unless_local}, {{1}, unless_local}}, 0), survey);
  EXPECT_THAT(causes(survey), ElementsAre("node low-bandwidth 0", "node low-bandwidth 1"));
}

TEST(MeshCut, ASlowSpineAndADeadRailAreEachOneCause) {
  FatTree tree(256, 16, 3);
  for (size_t leaf = 0; leaf < 16; ++leaf) tree.faults.push_back({leaf, limited_to(2e9)});
  EXPECT_THAT(causes(tree.survey(hosts_of(tree), false)), ElementsAre("rail low-bandwidth"));
  const FatTree small(6, 6);
  std::vector<Planted> all;
  for (const Rank rank : small.ranks_on(0)) all.push_back({{rank}, blocked()});
  EXPECT_THAT(causes(small.survey(hosts_of(small, all), false)), ElementsAre("rail unreachable"));
}

TEST(MeshCut, OneBadUplinkOfFourIsNamedByTheMap) {
  FatTree tree(512, 32, 5);
  tree.faults = {{.leaf = 9, .harm = slowed_to(0.3F), .one_in = 4}};
  const Survey survey = tree.survey(hosts_of(tree), true);
  EXPECT_THAT(causes(survey), ElementsAre("cut low-bandwidth leaf9"));
  EXPECT_TRUE(survey.verdicts.suspects.at(0).partial);
}

TEST(MeshCut, ABlackHoleIsNamedAsThatAtAPortAndOnAnUplink) {
  FatTree tree(12, 4);
  EXPECT_THAT(causes(tree.survey(hosts_of(tree, {{{6}, black_hole(1500)}}), true)), ElementsAre("node mtu 6"));
  tree.faults = {{2, black_hole(1500)}};
  EXPECT_THAT(causes(tree.survey(hosts_of(tree), true)), ElementsAre("cut mtu leaf2"));
}

TEST(MeshCut, AMapHasEveryUplinkCrossedHoweverFewTheRounds) {
  // The one round pairs rank r with 19 - r, and 0 with 19, so it stays within each of these leaves.
  FatTree tree(20, 4);
  for (size_t rank = 0; rank < 20; ++rank) tree.leaf_of[rank] = std::min(rank, 19 - rank) / 2;
  tree.faults = {{3, slowed_to(0.2F)}};
  const SurveyPlan plan{.schedule = {.rounds = 1}};
  EXPECT_THAT(causes(tree.survey(hosts_of(tree), false, plan)), IsEmpty());
  EXPECT_THAT(causes(tree.survey(hosts_of(tree), true, plan)), ElementsAre("cut low-bandwidth leaf3"));
}

TEST(MeshOversubscription, IsReportedWithItsRatioAndBlamesNobody) {
  for (const auto& [ranks, on_a_leaf, ratio] : {std::tuple(8, 4, 4.0F), {256, 16, 2.0F}, {1024, 32, 4.0F}}) {
    for (const Pattern pattern : {Pattern::kPairs, Pattern::kBisection}) {
      for (const std::optional<uint64_t> order : {std::optional<uint64_t>(), {11}}) {
        FatTree tree(ranks, on_a_leaf, order);
        for (float& ports : tree.uplink_ports) ports /= ratio;
        const Survey survey = tree.survey(hosts_of(tree), false, {.schedule = {.pattern = pattern}});
        SCOPED_TRACE(fmt::format("{} ranks, {}, shuffled: {}", ranks, name_of(kPatterns, pattern), order.has_value()));
        EXPECT_THAT(causes(survey), IsEmpty());
        EXPECT_THAT(survey.verdicts.oversubscription,
                    ElementsAre(testing::Field(&Oversubscription::ratio, DoubleNear(ratio, 0.1 * ratio))));
        EXPECT_EQ(judge(survey).outcome, Outcome::kInconclusive);
      }
    }
  }
}

TEST(MeshOversubscription, PassesOnlyIfItIsAcceptedAndHidesNoSlowNode) {
  FatTree tree(128, 16);
  for (float& ports : tree.uplink_ports) ports /= 4;
  EXPECT_EQ(judge(tree.survey(hosts_of(tree), false, {.oversubscription = 4})).outcome, Outcome::kPass);
  EXPECT_EQ(judge(tree.survey(hosts_of(tree), false, {.oversubscription = 2})).outcome, Outcome::kFail);
  EXPECT_THAT(causes(tree.survey(hosts_of(tree, {{{77}, slowed_to(0.6F)}}), false, {.oversubscription = 4})),
              ElementsAre("node low-bandwidth 77"));
}

TEST(MeshOversubscription, OfOneLeafNamesItsHostsAndItsSwitch) {
  FatTree tree(512, 32, 2);
  tree.uplink_ports[5] /= 4;
  const Survey survey = tree.survey(hosts_of(tree), true);
  ASSERT_EQ(survey.verdicts.oversubscription.size(), 1);
  EXPECT_EQ(survey.verdicts.oversubscription.front().ranks, tree.ranks_on(5));
  EXPECT_THAT(survey.verdicts.oversubscription.front().switches, ElementsAre("leaf5"));
}

}  // namespace
}  // namespace rackgauge::mesh
