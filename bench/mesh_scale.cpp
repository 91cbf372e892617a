// Runs the mesh's own schedule, retests and verdicts on a simulated fat tree with faults planted anywhere in it.
// Usage: mesh-scale RANKS ROUNDS SEED map|no-map shuffled|in-order. Prints one line of JSON.
#include <fmt/core.h>
#include <sys/resource.h>

#include <numeric>
#include <random>

#include "mesh/judge.h"
#include "support/simulated_fat_tree.h"

namespace rackgauge::mesh {
namespace {

constexpr double kNoise = 0.05;
constexpr size_t kHostsOnALeaf = 32;
constexpr size_t kRanksPerFault = 80;  // Of each kind: nodes, links, and dips that last only as long as the scan.
constexpr size_t kLeavesPerBadUplink = 25;

using Random = std::mt19937_64;

Harm random_harm(Random& random, bool may_block = true) {
  const auto between = [&](float lowest, float highest) {
    return std::uniform_real_distribution(lowest, highest)(random);
  };
  const std::array harms = {slowed_to(between(0.1F, 0.7F)), delayed_by(between(2.5F, 10)),
                            losing(between(0.002F, 0.05F)), blocked()};
  return harms[random() % (harms.size() - (may_block ? 0 : 1))];
}

Planted::Way random_way(Random& random) { return static_cast<Planted::Way>(random() % 3); }

// A bad node or link may be behind a bad uplink, but no two of them share a rank.
struct Planting {
  Planting(FatTree& tree, size_t rounds, Random& random) {
    std::vector<Rank> ranks(tree.leaf_of.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::shuffle(ranks, random);
    const auto take = [&] { return ranks[taken++]; };
    for (size_t count = 0; count < std::max<size_t>(ranks.size() / kRanksPerFault, 1); ++count) {
      faults.push_back({{take()}, random_harm(random), random_way(random)});
      nodes.insert(faults.back().ranks);
      std::vector<Rank> ends = {take(), take()};
      std::ranges::sort(ends);
      faults.push_back({ends, random_harm(random), random_way(random)});
      links.insert(ends);
      // One that cut its node off would be a fault.
      faults.push_back(
          {{take()}, random_harm(random, false), random_way(random), 1 + random() % std::min<size_t>(rounds, 8)});
    }
    while (uplinks.size() < std::max<size_t>(tree.uplink_ports.size() / kLeavesPerBadUplink, 1)) {
      const size_t leaf = random() % tree.uplink_ports.size();
      if (uplinks.insert(leaf).second) tree.faults.push_back({leaf, random_harm(random), random_way(random)});
    }
  }

  std::vector<Planted> faults;
  std::set<std::vector<Rank>> nodes;
  std::set<std::vector<Rank>> links;
  std::set<size_t> uplinks;
  size_t taken = 0;
};

// A cut names an uplink if its group has every host of that leaf but the bad nodes, and no other. With a map it must
// have the leaf's name too.
bool names_uplink(const Suspect& cut, const FatTree& tree, const Planting& planted, bool has_map) {
  const size_t leaf = tree.leaf_of[cut.ranks.front()];
  const auto is_right = [&](Rank rank) {
    return std::ranges::binary_search(cut.ranks, rank) || planted.nodes.contains({rank});
  };
  return planted.uplinks.contains(leaf) && std::ranges::all_of(tree.ranks_on(leaf), is_right) &&
         std::ranges::all_of(cut.ranks, [&](Rank rank) { return tree.leaf_of[rank] == leaf; }) &&
         (!has_map || cut.switches == std::vector{fmt::format("leaf{}", leaf)});
}

void simulate(size_t ranks, size_t rounds, uint64_t seed, bool has_map, bool is_shuffled) {
  const Nanos start = monotonic_ns();
  Random random(seed);
  FatTree tree(ranks, kHostsOnALeaf, is_shuffled ? std::optional(random()) : std::nullopt);
  const Planting planted(tree, rounds, random);
  const SurveyPlan plan{.schedule = {.rounds = rounds}};
  const auto survey =
      std::make_shared<Survey>(tree.survey(simulated_measure(ranks, planted.faults, kNoise, random()), has_map, plan));
  const std::string verdict = verdict_line(*survey, judge(*survey));
  const Nanos elapsed = monotonic_ns() - start;

  std::map<SuspectKind, size_t> found;
  size_t wrong = 0;
  for (const Suspect& suspect : survey->verdicts.suspects) {
    const bool is_right = suspect.kind == SuspectKind::kCut ? names_uplink(suspect, tree, planted, has_map)
                          : suspect.is_node()               ? planted.nodes.contains(suspect.ranks)
                                              : suspect.is_link() && planted.links.contains(suspect.ranks);
    ++(is_right ? found[suspect.kind] : wrong);
  }
  const auto is_retest = [](const BatchRecord& batch) { return batch.purpose != Purpose::kScan; };
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(R"({{"results": {}, "retest_batches": {}, "nodes": [{}, {}], "uplinks": [{}, {}], "links": [{}, {}], )"
             R"("false": {}, "verdict_bytes": {}, "elapsed_s": {}, "peak_bytes": {}}})"
             "\n",
             survey->results.all.size(), std::ranges::count_if(survey->results.batches, is_retest),
             found[SuspectKind::kNode], planted.nodes.size(), found[SuspectKind::kCut], planted.uplinks.size(),
             found[SuspectKind::kLink], planted.links.size(), wrong, verdict.size(), to_seconds(elapsed),
             usage.ru_maxrss * 1024);
}

}  // namespace
}  // namespace rackgauge::mesh

int main(int argc, char** argv) try {
  using namespace rackgauge;
  if (argc != 6) throw Error("usage: mesh-scale RANKS ROUNDS SEED map|no-map shuffled|in-order");
  mesh::simulate(std::clamp<size_t>(parse_count(argv[1]), 128, mesh::kMaxRanks),
                 std::max<size_t>(parse_count(argv[2]), 1), parse_count(argv[3]), argv[4] == std::string_view("map"),
                 argv[5] == std::string_view("shuffled"));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
