#include "mesh/schedule.h"

#include <rapidcheck.h>

#include <map>
#include <set>

#include "support/errors.h"
#include "support/generators.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

std::vector<Batch> batches_of(const Fleet& fleet, const ScheduleOptions& options) {
  const Schedule schedule(fleet, options);
  std::vector<Batch> batches;
  for (size_t round = 0; round < schedule.rounds(); ++round)
    std::ranges::move(schedule.round(round), std::back_inserter(batches));
  return batches;
}

// Each must be there only once.
std::set<Path> paths_of(const std::vector<Batch>& batches) {
  std::set<Path> paths;
  for (const Batch& batch : batches) {
    for (const Path& path : batch.paths) RC_ASSERT(path.from != path.to && paths.insert(path).second);
  }
  return paths;
}

bool is_disjoint(const Batch& batch) {
  std::set<Rank> ranks;
  for (const Path& path : batch.paths) ranks.insert({path.from, path.to});
  return ranks.size() == 2 * batch.paths.size();
}

TEST(MeshSchedule, AllPairsMeetOnceEachWayInTheFewestRounds) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = any_from(2, 40);
    const size_t rails = any_from(1, 3);
    const Fleet fleet(simulated_nodes(ranks, rails), {});
    const std::vector<Batch> batches = batches_of(fleet, {.rounds = kAllRounds});
    const size_t rounds = rails * (ranks % 2 == 0 ? ranks - 1 : ranks);
    RC_ASSERT(Schedule(fleet, {.rounds = kAllRounds}).rounds() == rounds);
    RC_ASSERT(batches.size() == 2 * rounds);
    RC_ASSERT(paths_of(batches).size() == rails * ranks * (ranks - 1));
    RC_ASSERT(std::ranges::all_of(batches, is_disjoint));
  }));
}

TEST(MeshSchedule, AnyNumberOfRoundsCoversEveryRankBothWaysWithinTheParallelism) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = any_from(2, 70);
    const ScheduleOptions options{.rounds = any_from(1, 9), .parallel = any_from(1, 40)};
    const std::vector<Batch> batches = batches_of(Fleet(simulated_nodes(ranks), {}), options);
    for (const Batch& batch : batches) RC_ASSERT(is_disjoint(batch) && batch.paths.size() <= *options.parallel);
    const std::set<Path> paths = paths_of(batches);
    std::set<Rank> senders;
    for (const Path& path : paths) {
      senders.insert(path.from);
      RC_ASSERT(paths.contains(path.reversed()));
    }
    RC_ASSERT(senders.size() == ranks);
  }));
}

TEST(MeshSchedule, AllPairsAreTheDefaultUpToSixteenRanks) {
  EXPECT_EQ(Schedule(Fleet(simulated_nodes(16), {}), {}).rounds(), 15);
  EXPECT_EQ(Schedule(Fleet(simulated_nodes(17), {}), {}).rounds(), 8);
}

// With 32 nodes under each switch, a scan that stayed under one would miss the uplinks.
TEST(MeshSchedule, AFewRoundsTakeEveryRankToSeveralSwitches) {
  std::map<Rank, std::set<int>> switches;
  for (const Batch& batch : batches_of(Fleet(simulated_nodes(512), {}), {})) {
    for (const Path& path : batch.paths) switches[path.from].insert(path.to / 32);
  }
  ASSERT_EQ(switches.size(), 512);
  for (const auto& [rank, reached] : switches) EXPECT_GE(reached.size(), 4) << rank;
}

TEST(MeshSchedule, RanksThatShareAKernelTakeTurnsUnlessToldOtherwise) {
  std::vector<Node> nodes = simulated_nodes(8);
  for (Node& node : nodes) node.host.boot_id = "one";
  const Fleet fleet(nodes, {});
  EXPECT_EQ(batches_of(fleet, {}).size(), 56);
  EXPECT_EQ(batches_of(fleet, {.parallel = 2}).size(), 28);
}

TEST(MeshSchedule, EveryOtherRankSendsToTheTargetInGroupsOfEvenSize) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = any_from(2, 300);
    const auto target = static_cast<Rank>(any_from(0, ranks - 1));
    const ScheduleOptions options{
        .pattern = Pattern::kManyToOne, .target = target, .senders = any_from(1, kMaxSenders)};
    const std::vector<Batch> batches = batches_of(Fleet(simulated_nodes(ranks), {}), options);
    const std::set<Path> paths = paths_of(batches);
    RC_ASSERT(paths.size() == ranks - 1);
    RC_ASSERT(std::ranges::all_of(paths, [&](const Path& path) { return path.to == target; }));
    const size_t smallest = (ranks - 1) / batches.size();
    for (const Batch& batch : batches)
      RC_ASSERT(batch.together && batch.paths.size() <= options.senders && batch.paths.size() - smallest <= size_t{1});
  }));
}

TEST(MeshSchedule, BisectionHasEveryPathAcrossTheMiddleAndNoOther) {
  EXPECT_TRUE(rc::check([] {
    const size_t ranks = any_from(2, 40);
    const size_t lower = ranks / 2;
    const std::vector<Batch> batches =
        batches_of(Fleet(simulated_nodes(ranks), {}), {.pattern = Pattern::kBisection, .rounds = kAllRounds});
    for (const Batch& batch : batches) RC_ASSERT(batch.together && is_disjoint(batch) && batch.paths.size() == lower);
    const std::set<Path> paths = paths_of(batches);
    RC_ASSERT(paths.size() == 2 * lower * (ranks - lower));
    for (const Path& path : paths) RC_ASSERT((path.from < lower) != (path.to < lower));
  }));
}

}  // namespace
}  // namespace rackgauge::mesh
