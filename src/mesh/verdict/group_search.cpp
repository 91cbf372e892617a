#include "mesh/verdict/group_search.h"

#include <numeric>

namespace rackgauge::mesh {
namespace {

constexpr size_t kMostRoundsInGraph = 32;
constexpr size_t kMostSearchPasses = 96;
// Lone ranks are taken to be bad nodes once this many passes in a row have found no two that are sound together.
constexpr size_t kMostIdlePasses = 8;
// One bad pair may be noise or a bad link, and must not keep a rank out of its group.
constexpr size_t kPairsToPartFromAGroup = 2;

Figures figures_or_zero(const PathResult* result) {
  return result != nullptr && result->ok() ? Figures::of(*result) : Figures{.bytes_per_s = 0};
}

// Chooses the pairs of one pass. They join groups that are not yet known to be apart, and have no rank in common.
class Matchmaker {
 public:
  Matchmaker(const Inquiry& inquiry, const PairGraph& graph, const PairGraph::Grouping& grouping, size_t pass)
      : inquiry_(inquiry), pass_(pass), groups_({grouping.main}), used_(grouping.others.size() + 1) {
    std::ranges::copy(grouping.others, std::back_inserter(groups_));
    for (size_t group = 1; group < groups_.size(); ++group) {
      for (const Rank rank : groups_[group]) {
        for (const PairGraph::Edge& edge : graph.edges_of(rank)) ++met_[{group, grouping.place[edge.partner]}];
      }
      // A rank's fault may have passed since the scan, so each meets the main group once more.
      if (pass == 0) met_[{group, 0}] = 0;
    }
  }

  // Each group of several ranks meets the others that are most like it. Returns whether there were any.
  bool match_groups() {
    for (size_t group = 1; group < groups_.size(); ++group) match(group, 0);
    order_by_likeness();
    for (size_t place = 0; place < order_.size(); ++place) {
      if (groups_[order_[place]].size() == 1) continue;
      for (size_t distance = 1; distance < order_.size() && has_room(order_[place]); ++distance) {
        if (place + distance < order_.size()) match(order_[place], order_[place + distance]);
        if (distance <= place) match(order_[place], order_[place - distance]);
      }
    }
    return !pairs.empty();
  }

  void match_lone_ranks() {
    for (size_t place = 0; place < order_.size(); ++place) {
      for (size_t other = place + 1; other < order_.size() && has_room(order_[place]); ++other)
        match(order_[place], order_[other]);
    }
  }

  std::vector<Path> pairs;

 private:
  bool has_room(size_t group) const { return used_[group] < groups_[group].size(); }
  Rank next_of(size_t group) const { return groups_[group][(pass_ + used_[group]) % groups_[group].size()]; }

  void match(size_t group, size_t other) {
    if (!has_room(group) || !has_room(other)) return;
    const Path pair{next_of(group), next_of(other), inquiry_.rail};
    const bool are_lone = groups_[group].size() == 1 && groups_[other].size() == 1;
    if (met_[{group, other}] >= (are_lone ? 1 : kPairsToPartFromAGroup) || inquiry_.fleet.are_local(pair.from, pair.to))
      return;
    pairs.push_back(pair);
    ++met_[{group, other}], ++met_[{other, group}];
    ++used_[group], ++used_[other];
  }

  // Ranks behind one uplink are on one switch of the map, or else often neighbours; and they have like figures. The
  // passes go by place and by figure in turn.
  void order_by_likeness() {
    std::vector<float> keys(groups_.size());
    const std::vector<size_t> leaves = inquiry_.fleet.leaves(inquiry_.rail);
    for (size_t group = 1; group < groups_.size(); ++group) {
      order_.push_back(group);
      const Rank rank = groups_[group].front();
      keys[group] = pass_ % 2 == 0 ? static_cast<float>(leaves[rank]) : usual_fault_of(rank);
    }
    std::ranges::stable_sort(order_, {}, [&](size_t group) { return keys[group]; });
  }

  // The symptom and the size of its middle outlier, as one number.
  float usual_fault_of(Rank rank) const {
    std::vector<Fault> faults;
    for (const uint32_t outlier : inquiry_.scan.outliers_by_rank[rank])
      faults.push_back(inquiry_.scan.outliers[outlier].fault);
    if (faults.empty()) return 0;
    const auto middle = faults.begin() + std::ssize(faults) / 2;
    std::ranges::nth_element(faults, middle, std::less());
    return static_cast<float>(middle->symptom) + (middle->factor > 0 ? 1 / (1 + middle->factor) : 0);
  }

  const Inquiry& inquiry_;
  size_t pass_;
  std::vector<std::vector<Rank>> groups_;  // The main one first.
  std::vector<size_t> used_;               // How many ranks of each have a partner.
  std::vector<size_t> order_;
  std::map<std::pair<size_t, size_t>, size_t> met_;  // How many pairs between two groups were measured.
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
  for (const auto& [pair, figures] : slower_ways) graph.add(pair.first, pair.second, !bad.contains(pair), figures);
  return graph;
}

PairGraph::Grouping search_for_groups(Inquiry& inquiry, PairGraph& graph) {
  PairGraph::Grouping grouping = graph.group(inquiry.scan.members);
  size_t idle_passes = 0;
  for (size_t pass = 0; pass < kMostSearchPasses && inquiry.can_measure(); ++pass) {
    // A cut has two ranks on each side.
    if (grouping.main.empty() || grouping.main.size() + 2 > inquiry.scan.members.size()) break;
    Matchmaker matchmaker(inquiry, graph, grouping, pass);
    if (!matchmaker.match_groups() && idle_passes >= kMostIdlePasses) break;
    matchmaker.match_lone_ranks();
    if (matchmaker.pairs.empty()) break;

    const Inquiry::Measured measured =
        inquiry.measure(pack(both_ways(scattered(matchmaker.pairs)), inquiry.fleet, inquiry.retests.parallel, true),
                        Purpose::kReference);
    ++idle_passes;
    for (const Path& pair : matchmaker.pairs) {
      const bool is_sound = measured.is_sound(pair) && measured.is_sound(pair.reversed());
      if (is_sound) idle_passes = 0;
      graph.add(pair.from, pair.to, is_sound,
                figures_or_zero(result_if_ok(measured.all, pair, 0))
                    .or_worse(figures_or_zero(result_if_ok(measured.all, pair.reversed(), 0))));
    }
    grouping = graph.group(inquiry.scan.members);
  }
  return grouping;
}

}  // namespace rackgauge::mesh
