// Leaf switches under a spine, made of arithmetic, for a simulated fleet to be cabled to.
#pragma once

#include "support/simulated_fleet.h"

namespace rackgauge::mesh {

struct PlantedUplink {
  size_t leaf = 0;
  Harm harm;
  Planted::Way way = Planted::Way::kBoth;  // As the leaf sees it.
  unsigned one_in = 1;                     // It takes one pair in so many, as one of several uplinks does.
};

struct FatTree {
  // Ranks fill the leaves in order; or, with a `seed`, at random. Each leaf's uplinks carry what all its hosts send.
  FatTree(size_t ranks, size_t hosts_on_a_leaf, std::optional<uint64_t> seed = {});

  std::vector<Rank> ranks_on(size_t leaf) const;
  // "leafN" for each.
  std::vector<Switch> switches() const;
  // Adds the uplinks' limits and faults to what `hosts` measures. The paths of a batch share an uplink evenly.
  Measure measure(Measure hosts) const;
  Survey survey(const Measure& hosts, bool has_map, const SurveyPlan& plan = {}) const;

  std::vector<size_t> leaf_of;      // By rank.
  std::vector<float> uplink_ports;  // By leaf: how many sound paths its uplinks carry, each way.
  std::vector<PlantedUplink> faults;
};

}  // namespace rackgauge::mesh
