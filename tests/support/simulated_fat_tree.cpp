#include "support/simulated_fat_tree.h"

#include <random>

#include "base/mix.h"

namespace rackgauge::mesh {
namespace {

bool is_taken_by(const PlantedUplink& fault, const FatTree& tree, const Path& path) {
  const bool is_outward = tree.leaf_of[path.from] == fault.leaf;
  return (is_outward || tree.leaf_of[path.to] == fault.leaf) &&
         fault.way != (is_outward ? Planted::Way::kInward : Planted::Way::kOutward) &&
         mix(uint64_t{std::min(path.from, path.to)} << 16 | std::max(path.from, path.to)) % fault.one_in == 0;
}

}  // namespace

FatTree::FatTree(size_t ranks, size_t hosts_on_a_leaf, std::optional<uint64_t> seed)
    : leaf_of(ranks),
      uplink_ports((ranks + hosts_on_a_leaf - 1) / hosts_on_a_leaf, static_cast<float>(hosts_on_a_leaf)) {
  for (size_t rank = 0; rank < ranks; ++rank) leaf_of[rank] = rank / hosts_on_a_leaf;
  if (seed) std::ranges::shuffle(leaf_of, std::mt19937_64(*seed));
}

std::vector<Rank> FatTree::ranks_on(size_t leaf) const {
  std::vector<Rank> ranks;
  for (size_t rank = 0; rank < leaf_of.size(); ++rank) {
    if (leaf_of[rank] == leaf) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<Switch> FatTree::switches() const {
  std::vector<Switch> leaves(uplink_ports.size());
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) leaves[leaf].name = fmt::format("leaf{}", leaf);
  for (size_t rank = 0; rank < leaf_of.size(); ++rank) leaves[leaf_of[rank]].ranks.push_back(rank);
  return leaves;
}

Measure FatTree::measure(Measure hosts) const {
  return [tree = *this, measure_hosts = std::move(hosts)](const Batch& batch, ResultLog& results) {
    const size_t first = results.all.size();
    measure_hosts(batch, results);
    std::vector<std::array<float, 2>> crossing(tree.uplink_ports.size());
    for (const Path& path : batch.paths) {
      if (tree.leaf_of[path.from] == tree.leaf_of[path.to]) continue;
      ++crossing[tree.leaf_of[path.from]][0];
      ++crossing[tree.leaf_of[path.to]][1];
    }
    for (size_t index = first; index < results.all.size(); ++index) {
      PathResult& result = results.all[index];
      const size_t from = tree.leaf_of[result.path.from];
      const size_t to = tree.leaf_of[result.path.to];
      if (from == to) continue;
      const float share =
          std::min(tree.uplink_ports[from] / crossing[from][0], tree.uplink_ports[to] / crossing[to][1]);
      result.bytes_per_s *= std::min(share, 1.0F);
      for (const PlantedUplink& fault : tree.faults) {
        if (is_taken_by(fault, tree, result.path)) fault.harm(result);
      }
      if (!result.ok()) result.note = results.notes.intern("no answer");
    }
  };
}

Survey FatTree::survey(const Measure& hosts, bool has_map, const SurveyPlan& plan) const {
  Survey scan{.fleet = Fleet(simulated_nodes(leaf_of.size()), {})};
  if (has_map) scan.fleet.set_switches(switches());
  run_survey(plan, measure(hosts), scan);
  return scan;
}

}  // namespace rackgauge::mesh
