#include "mesh/verdict/rail_scan.h"

namespace rackgauge::mesh {
namespace {

// Whether a count is too high for the unluckiest of the ranks, if the faults fall at random with that mean. This is
// Chernoff's bound on a Poisson tail.
bool is_beyond_chance(double count, double mean, double ranks) {
  constexpr double kRisk = 0.1;
  return count > mean && count * std::log(count / mean) - count + mean > std::log(ranks / kRisk);
}

}  // namespace

DirectionCounts RailScan::count_outliers(Rank rank, const std::vector<bool>& culprits) const {
  DirectionCounts counts{};
  for (const uint32_t outlier : outliers_by_rank[rank]) {
    const Path& path = outliers[outlier].result->path;
    if (!culprits[partner_of(rank, path)]) ++counts[direction_of(rank, path)];
  }
  return counts;
}

bool RailScan::stands_out(const DirectionCounts& bad, size_t all) const {
  const auto ranks = static_cast<double>(members.size());
  const size_t own = std::ranges::max(bad);
  return own >= kLinksOfABadNode &&
         is_beyond_chance(static_cast<double>(own), static_cast<double>(all - bad[0] - bad[1]) / (ranks - 1), ranks);
}

std::set<Rank> RailScan::bad_partners(Rank rank) const {
  std::set<Rank> partners;
  for (const uint32_t outlier : outliers_by_rank[rank])
    partners.insert(partner_of(rank, outliers[outlier].result->path));
  return partners;
}

void RailScan::revise(const std::function<Outlier(const Outlier&)>& revised) {
  for (std::vector<uint32_t>& own : outliers_by_rank) own.clear();
  for (const Outlier& before : std::exchange(outliers, {})) {
    const Outlier outlier = revised(before);
    if (!outlier.fault) continue;
    for (const Rank rank : {outlier.result->path.from, outlier.result->path.to})
      outliers_by_rank[rank].push_back(outliers.size());
    outliers.push_back(outlier);
  }
}

void RailScan::leave_out(const ResultLog& results, uint8_t rail, const std::function<bool(const Path&)>& is_left_out) {
  revise([&](const Outlier& outlier) { return is_left_out(outlier.result->path) ? Outlier() : outlier; });
  for (const PathResult& result : results.all) {
    const Path& path = result.path;
    if (path.rail != rail || result.step != 0 || results.is_retest(result) || !is_left_out(path) ||
        !has_member(path.from) || !has_member(path.to))
      continue;
    --tested[path.from][0];
    --tested[path.to][1];
  }
}

std::vector<RailScan> tally_scan(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector,
                                 std::span<const Suspect> known) {
  std::vector<RailScan> scans(fleet.rails().size());
  std::vector is_known(scans.size(), std::vector<bool>(fleet.size()));
  for (const Suspect& node : known) is_known[node.rail][node.ranks.front()] = true;
  for (size_t rail = 0; rail < scans.size(); ++rail) {
    scans[rail].tested.resize(fleet.size());
    scans[rail].outliers_by_rank.resize(fleet.size());
    for (size_t rank = 0; rank < fleet.size(); ++rank) {
      if (!is_known[rail][rank]) scans[rail].members.push_back(rank);
    }
  }
  bool path_is_outlier = false;
  for (const PathResult& result : results.all) {
    const auto [from, to, rail] = result.path;
    if (results.is_retest(result) || is_known[rail][from] || is_known[rail][to]) continue;
    RailScan& scan = scans[rail];
    if (result.step == 0) {
      path_is_outlier = false;
      ++scan.tested[from][0];
      ++scan.tested[to][1];
    }
    const Fault fault = detector.classify(result);
    if (!fault) continue;
    if (!std::exchange(path_is_outlier, true)) {
      for (const Rank rank : {from, to}) scan.outliers_by_rank[rank].push_back(scan.outliers.size());
      scan.outliers.push_back({&result, fault});
    }
    if (fault > scan.outliers.back().fault) scan.outliers.back() = {&result, fault};
  }
  return scans;
}

}  // namespace rackgauge::mesh
