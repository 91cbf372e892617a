// What the scan showed of one rail, tallied by rank.
#pragma once

#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {

// Bad links to fewer partners than this are never the node's fault.
inline constexpr size_t kLinksOfABadNode = 3;

// A path that fell short, with its gravest step.
struct Outlier {
  const PathResult* result = nullptr;
  Fault fault;
};

// Of one rank's paths: [0] those on which it sends, [1] those on which it receives.
using DirectionCounts = std::array<size_t, 2>;

inline Rank partner_of(Rank rank, const Path& path) { return path.from == rank ? path.to : path.from; }
// The index into the rank's DirectionCounts.
inline size_t direction_of(Rank rank, const Path& path) { return path.from == rank ? 0 : 1; }

struct RailScan {
  // Leaves out the outliers whose other end is among the `culprits`.
  DirectionCounts count_outliers(Rank rank, const std::vector<bool>& culprits) const;
  // Whether a rank's `bad` paths are more than chance explains, since a bad switch gives every node some. `all` counts
  // the rail's outliers that no culprit accounts for.
  bool stands_out(const DirectionCounts& bad, size_t all) const;
  bool has_a_sound_path(Rank rank) const { return outliers_by_rank[rank].size() < tested[rank][0] + tested[rank][1]; }
  std::set<Rank> bad_partners(Rank rank) const;
  bool has_member(Rank rank) const { return std::ranges::binary_search(members, rank); }

  // Puts what `revised` gives in place of each outlier. One without a fault is a healthy path from then on.
  void revise(const std::function<Outlier(const Outlier&)>& revised);
  // The paths of that rail that `is_left_out` chooses count as never measured from then on.
  void leave_out(const ResultLog& results, uint8_t rail, const std::function<bool(const Path&)>& is_left_out);

  std::vector<Rank> members;  // The ranks that were no suspects beforehand. Only paths between them are counted.
  std::vector<DirectionCounts> tested;  // By rank.
  std::vector<Outlier> outliers;
  std::vector<std::vector<uint32_t>> outliers_by_rank;  // By rank, into `outliers`.
};

// One for each rail. `known` are the nodes that are suspects already.
std::vector<RailScan> tally_scan(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector,
                                 std::span<const Suspect> known);

}  // namespace rackgauge::mesh
