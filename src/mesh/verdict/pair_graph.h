// The pairs of one rail that have been measured, and the groups of ranks that they show to be healthy with each other.
#pragma once

#include "mesh/verdict/outlier_detector.h"

namespace rackgauge::mesh {

class PairGraph {
 public:
  struct Edge {
    Rank partner;
    bool is_sound;  // In both directions.
    bool is_from_scan;
    Figures figures;  // The worse of the two directions'. A path that failed carried 0.
  };

  struct Grouping {
    std::vector<Rank> main;                 // The ranks on the fabric's healthy side.
    std::vector<std::vector<Rank>> others;  // Each is healthy internally, or is one rank. All are in rising order.
    std::vector<uint16_t> place;            // By rank: 0 for `main`, or else one more than the index into `others`.
  };

  explicit PairGraph(size_t ranks) : edges_(ranks) {}

  // And the same edge back.
  void add(Rank rank, Edge edge);
  std::span<const Edge> edges_of(Rank rank) const { return edges_[rank]; }

  // Parts the `members` so that few pairs disagree: few bad ones within a group, and few healthy ones between two.
  Grouping group(std::span<const Rank> members) const;

 private:
  std::vector<Rank> grow_from(Rank seed, std::vector<bool>& is_taken, std::vector<int>& pull) const;

  std::vector<std::vector<Edge>> edges_;  // By rank.
};

}  // namespace rackgauge::mesh
