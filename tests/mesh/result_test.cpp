#include <gmock/gmock.h>

#include "base/json/codec.h"
#include "support/simulated_fleet.h"
#include "view/text/print.h"

namespace rackgauge::mesh {
namespace {

MeshResult scanned(const std::vector<Node>& nodes, const std::vector<Planted>& faults, Pattern pattern) {
  Survey survey{.fleet = Fleet(nodes, {})};
  const SurveyPlan plan{.schedule = {.pattern = pattern}};
  run_survey(plan, simulated_measure(nodes.size(), faults), survey);
  return simulated_result(std::move(survey), plan);
}

std::string printed(const MeshResult& result) {
  std::string text;
  Terminal terminal{.print = [&](std::string_view piece) { text += piece; }};
  print(result, terminal);
  return text;
}

TEST(MeshSummary, IsShortWhateverIsWrongAndLeadsWithTheOutcome) {
  std::vector<Node> nodes = simulated_nodes(600, 8);
  std::vector<Planted> faults;
  for (Rank rank = 0; rank < 100; ++rank) {
    nodes[rank].host.kernel = std::to_string(rank);
    faults.push_back({.ranks = {rank}, .harm = blocked(), .last_round = rank % 2 == 0 ? size_t{16} : 999});
  }
  const MeshResult result = scanned(nodes, faults, Pattern::kBisection);
  const std::string summary = printed(result);
  EXPECT_LE(split(summary, '\n').size(), 48) << summary;
  EXPECT_THAT(summary, AllOf(testing::StartsWith("FAIL: "), testing::HasSubstr("over simulated tcp"),
                             testing::EndsWith('\n' + result.verdict + '\n')));
}

TEST(MeshResult, IsTheSameAfterItWasSavedAndRead) {
  const MeshResult result = scanned(simulated_nodes(6, 2), {{{4}, slowed_to(0.5)}}, Pattern::kBisection);
  auto read = from_json<MeshResult>(to_json(result));
  complete_saved(read);
  EXPECT_EQ(to_json(read), to_json(result));
  EXPECT_EQ(printed(read), printed(result));

  read.overview.reset();
  complete_saved(read);
  EXPECT_EQ(to_json(read), to_json(result));
}

TEST(MeshResult, TheFocusIsOnTheRailThatHasASuspect) {
  const MeshResult result =
      scanned(simulated_nodes(6, 3), {{.ranks = {4}, .harm = slowed_to(0.5), .rail = 1}}, Pattern::kPairs);
  const RailStep focus = result.overview.value_or(Overview()).steps.at(0);
  EXPECT_EQ(focus.device, "eth1");
  EXPECT_EQ(result.fleet_figures(focus), &result.fleet.at(1));
}

}  // namespace
}  // namespace rackgauge::mesh
