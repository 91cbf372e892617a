#include "mesh/verdict/group_search.h"

#include <numeric>

namespace rackgauge::mesh {
namespace {

constexpr size_t kMostRoundsInGraph = 32;
constexpr size_t kMostSearchPasses = 96;
// Lone ranks are taken to be bad nodes once this many passes in a row have found no two that are healthy together.
constexpr size_t kMostIdlePasses = 8;
constexpr int kMostPairsOfTwoGroups = 6;

Figures figures_or_zero(const PathResult* result) {
  return result != nullptr && result->ok() ? Figures::of(*result) : Figures{.bytes_per_s = 0};
}

// How a rank fell short in the scan. Ranks behind one uplink agree in this.
struct FaultProfile {
  auto operator<=>(const FaultProfile&) const = default;
  bool is_like(const FaultProfile& other) const { return symptom == other.symptom && ways == other.ways; }

  Symptom symptom = Symptom::kNone;  // Of its middle outlier.
  std::array<bool, 2> ways{};        // As DirectionCounts: whether most of those paths fell short.
  float factor = 0;
};

FaultProfile profile_of(const RailScan& scan, Rank rank) {
  std::vector<Fault> faults;
  DirectionCounts bad{};
  for (const uint32_t outlier : scan.outliers_by_rank[rank]) {
    faults.push_back(scan.outliers[outlier].fault);
    ++bad[direction_of(rank, scan.outliers[outlier].result->path)];
  }
  if (faults.empty()) return {};
  const auto middle = faults.begin() + std::ssize(faults) / 2;
  std::ranges::nth_element(faults, middle, std::less());
  return {middle->symptom, {2 * bad[0] > scan.tested[rank][0], 2 * bad[1] > scan.tested[rank][1]}, middle->factor};
}

// Chooses the pairs of one pass. They join groups that are not yet known to be apart, and have no rank in common.
class Matchmaker {
 public:
  Matchmaker(const Inquiry& inquiry, const PairGraph& graph, const PairGraph::Grouping& grouping, size_t pass)
      : inquiry_(inquiry), pass_(pass), groups_({grouping.main}), used_(grouping.others.size() + 1), profiles_(1) {
    for (const std::vector<Rank>& ranks : grouping.others) {
      const size_t group = groups_.size();
      groups_.push_back(ranks);
      order_.push_back(group);
      profiles_.push_back(profile_of(inquiry.scan, ranks[pass % ranks.size()]));
      for (const Rank rank : ranks) {
        for (const PairGraph::Edge& edge : graph.edges_of(rank)) {
          Meetings& met = met_[{group, grouping.place[edge.partner]}];
          ++met.pairs;
          met.lead_of_bad += edge.is_sound ? -1 : 1;
          met.has_probe |= !edge.is_from_scan;
        }
      }
    }
    // Ranks behind one uplink are on one switch of the map, or else often neighbours; and they have similar figures.
    const std::vector<size_t> leaves = inquiry.fleet.leaves(inquiry.rail);
    std::ranges::stable_sort(order_, {}, [&](size_t group) {
      return std::pair(leaves[groups_[group].front()], pass % 2 == 0 ? FaultProfile() : profiles_[group]);
    });
  }

  // The likeliest pairs come first. Two lone ranks are paired only `with_lone_ranks`.
  std::vector<Path> match(bool with_lone_ranks) && {
    for (const size_t group : order_) match(group, 0);
    for (const bool only_alike : {true, false}) {
      match_neighbours(false, only_alike);
      if (with_lone_ranks) match_neighbours(true, only_alike);
    }
    return std::move(pairs_);
  }

 private:
  // What has been measured between two groups.
  struct Meetings {
    int pairs = 0;
    int lead_of_bad = 0;
    bool has_probe = false;  // Since the scan.
  };

  bool is_lone(size_t group) const { return groups_[group].size() == 1; }
  bool has_room(size_t group) const { return used_[group] < groups_[group].size(); }
  Rank next_of(size_t group) const { return groups_[group][(pass_ + used_[group]) % groups_[group].size()]; }

  // For each lone rank, or each group of several.
  void match_neighbours(bool of_lone_ranks, bool only_alike) {
    for (size_t place = 0; place < order_.size(); ++place) {
      const size_t group = order_[place];
      if (is_lone(group) != of_lone_ranks) continue;
      for (size_t distance = 1; distance < order_.size() && has_room(group); ++distance) {
        for (const size_t other : {place + distance, place - distance}) {
          if (other < order_.size() && (!only_alike || profiles_[group].is_like(profiles_[order_[other]])))
            match(group, order_[other]);
        }
      }
    }
  }

  bool are_apart(size_t group, size_t other) const {
    const auto found = met_.find({group, other});
    if (found == met_.end()) return false;
    const Meetings& met = found->second;
    if (is_lone(group) && is_lone(other)) return true;
    // A rank's fault may have passed since the scan. And one bad pair may be noise or a bad link, which must not
    // separate similar ranks; two groups of several have more pairs by which that could happen.
    const int lead = !profiles_[group].is_like(profiles_[other]) && other != 0 ? 1
                     : is_lone(group) || is_lone(other)                        ? 2
                                                                               : 3;
    return met.has_probe && (met.lead_of_bad >= lead || met.pairs >= kMostPairsOfTwoGroups);
  }

  void match(size_t group, size_t other) {
    if (!has_room(group) || !has_room(other) || are_apart(group, other)) return;
    const Path pair{next_of(group), next_of(other), inquiry_.rail};
    if (inquiry_.fleet.are_local(pair.from, pair.to)) return;
    pairs_.push_back(pair);
    // That is enough for this pass.
    met_[{group, other}] = met_[{other, group}] = {.pairs = kMostPairsOfTwoGroups, .has_probe = true};
    ++used_[group], ++used_[other];
  }

  const Inquiry& inquiry_;
  size_t pass_;
  std::vector<std::vector<Rank>> groups_;  // The main one first.
  std::vector<size_t> used_;               // How many ranks of each have a partner.
  std::vector<FaultProfile> profiles_;     // Of a rank of each.
  std::vector<size_t> order_;              // Of all but the main one.
  std::map<std::pair<size_t, size_t>, Meetings> met_;
  std::vector<Path> pairs_;
};

}  // namespace

PairGraph graph_of_scan(const Inquiry& inquiry) {
  const RailScan& scan = inquiry.scan;
  const size_t rounds = std::ranges::max(scan.tested, {}, [](const DirectionCounts& counts) { return counts[0]; })[0];
  const size_t stride = (std::max<size_t>(rounds, 1) + kMostRoundsInGraph - 1) / kMostRoundsInGraph;
  std::map<std::pair<Rank, Rank>, Figures> slower_ways;
  const ResultLog& results = inquiry.results;
  for (size_t batch = 0; batch < results.batches.size(); ++batch) {
    if (results.batches[batch].purpose != Purpose::kScan || results.batches[batch].round % stride != 0) continue;
    for (size_t index = results.batches[batch].first_result; index < results.batch_end(batch); ++index) {
      const PathResult& result = results.all[index];
      const auto [from, to, rail] = result.path;
      if (rail != inquiry.rail || result.step != 0 || !scan.has_member(from) || !scan.has_member(to) ||
          inquiry.fleet.are_local(from, to))
        continue;
      Figures& slower = slower_ways[std::minmax(from, to)];
      slower = slower.or_worse(figures_or_zero(&result));
    }
  }
  std::set<std::pair<Rank, Rank>> bad;
  for (const Outlier& outlier : scan.outliers) {
    const std::pair<Rank, Rank> pair = std::minmax(outlier.result->path.from, outlier.result->path.to);
    if (slower_ways.contains(pair)) bad.insert(pair);
  }
  PairGraph graph(inquiry.fleet.size());
  for (const auto& [pair, figures] : slower_ways)
    graph.add(pair.first, {pair.second, !bad.contains(pair), true, figures});
  return graph;
}

PairGraph::Grouping search_for_groups(Inquiry& inquiry, PairGraph& graph) {
  PairGraph::Grouping grouping = graph.group(inquiry.scan.members);
  size_t idle_passes = 0;
  for (size_t pass = 0; pass < kMostSearchPasses && inquiry.can_measure(); ++pass) {
    // A cut has two ranks on each side.
    if (grouping.main.empty() || grouping.main.size() + 2 > inquiry.scan.members.size()) break;
    const std::vector<Path> pairs = Matchmaker(inquiry, graph, grouping, pass).match(idle_passes < kMostIdlePasses);
    if (pairs.empty()) break;

    const Inquiry::Measured measured = inquiry.measure(
        pack(both_ways(scattered(pairs)), inquiry.fleet, inquiry.retests.parallel, true), Purpose::kReference);
    ++idle_passes;
    for (const Path& pair : pairs) {
      const bool is_sound = measured.is_sound(pair) && measured.is_sound(pair.reversed());
      if (is_sound) idle_passes = 0;
      graph.add(pair.from, {pair.to, is_sound, false,
                            figures_or_zero(result_if_ok(measured.all, pair, 0))
                                .or_worse(figures_or_zero(result_if_ok(measured.all, pair.reversed(), 0)))});
    }
    grouping = graph.group(inquiry.scan.members);
  }
  return grouping;
}

}  // namespace rackgauge::mesh
