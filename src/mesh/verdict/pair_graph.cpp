#include "mesh/verdict/pair_graph.h"

#include <queue>

namespace rackgauge::mesh {

void PairGraph::add(Rank rank, Edge edge) {
  edges_[rank].push_back(edge);
  const Rank partner = std::exchange(edge.partner, rank);
  edges_[partner].push_back(edge);
}

// This is greedy correlation clustering. A rank's pull is its healthy pairs with the group less its bad ones. The rank
// with the most pull joins, until none has any. Ranks that a lucky pair let in early then have a negative pull, and
// leave. `pull` is all 0 before and after.
std::vector<Rank> PairGraph::grow_from(Rank seed, std::vector<bool>& is_taken, std::vector<int>& pull) const {
  std::priority_queue<std::tuple<int, int, Rank>> waiting;  // Of equal pulls, the one that came first goes first.
  int arrivals = 0;
  const auto move = [&](Rank rank, int sign) {
    is_taken[rank] = sign > 0;
    for (const Edge& edge : edges_[rank]) {
      const int now = pull[edge.partner] += edge.is_sound ? sign : -sign;
      if (now > 0 && !is_taken[edge.partner]) waiting.emplace(now, --arrivals, edge.partner);
    }
  };
  std::vector<Rank> group = {seed};
  move(seed, 1);
  // Each move lessens the disagreement, so this ends.
  for (size_t left = 1; left > 0;) {
    while (!waiting.empty()) {
      const auto [its_pull, arrival, rank] = waiting.top();
      waiting.pop();
      if (is_taken[rank] || pull[rank] != its_pull) continue;
      group.push_back(rank);
      move(rank, 1);
    }
    left = std::erase_if(group, [&](Rank rank) { return pull[rank] < 0 && (move(rank, -1), true); });
  }
  for (const Rank rank : group) {
    for (const Edge& edge : edges_[rank]) pull[edge.partner] = 0;
  }
  std::ranges::sort(group);
  return group;
}

PairGraph::Grouping PairGraph::group(std::span<const Rank> members) const {
  std::vector<int> balance(edges_.size());
  for (const Rank rank : members) {
    for (const Edge& edge : edges_[rank]) balance[rank] += edge.is_sound ? 1 : -1;
  }
  std::vector<Rank> seeds(members.begin(), members.end());
  std::ranges::stable_sort(seeds, std::greater(), [&](Rank rank) { return balance[rank]; });

  Grouping grouping{.place = std::vector<uint16_t>(edges_.size())};
  std::vector<bool> is_taken(edges_.size());
  std::vector<int> pull(edges_.size());
  for (const Rank seed : seeds) {
    // A seed may leave its own group.
    while (!is_taken[seed]) {
      std::vector<Rank> group = grow_from(seed, is_taken, pull);
      size_t bad = 0;
      for (const Rank rank : group) bad += edges_[rank].size() - std::ranges::count_if(edges_[rank], &Edge::is_sound);
      // A scan of few rounds leaves the healthy ranks in many groups, which have hardly a bad pair.
      if (2 * bad < group.size()) {
        std::ranges::copy(group, std::back_inserter(grouping.main));
      } else {
        grouping.others.push_back(std::move(group));
      }
    }
  }
  // Of two equal sides, the one with the lowest rank is behind the cut.
  const auto largest = std::ranges::max_element(
      grouping.others, {}, [](const std::vector<Rank>& group) { return std::pair(group.size(), group.front()); });
  if (largest != grouping.others.end() && largest->size() > std::max<size_t>(grouping.main.size(), 1)) {
    std::ranges::copy(*largest, std::back_inserter(grouping.main));
    grouping.others.erase(largest);
  }
  std::ranges::sort(grouping.main);
  std::ranges::sort(grouping.others);
  for (size_t index = 0; index < grouping.others.size(); ++index) {
    for (const Rank rank : grouping.others[index]) grouping.place[rank] = index + 1;
  }
  return grouping;
}

}  // namespace rackgauge::mesh
