// Finds the cuts of a rail: groups of ranks that are healthy internally, and slow with the rest.
#include <fmt/format.h>

#include "mesh/verdict/group_search.h"

namespace rackgauge::mesh {
namespace {

// Of the pairs between a group and the rest, this share must be bad.
constexpr double kShareOfBadCrossings = 0.75;
// More groups than this, of which none has half of the ranks, have one cause: the spine.
constexpr size_t kMostCutsWithoutASoundSide = 3;

struct Cut {
  std::vector<Rank> group;
  size_t crossings = 0;  // Pairs with the main group.
  size_t bad_crossings = 0;
  ResultList faulty;  // Across it.
  size_t faulty_passes = 0;
  std::vector<const Switch*> switches;  // Of the map, whose uplink it is.
  size_t sound_passes = 0;              // Within the group.
};

class CutFinder {
 public:
  explicit CutFinder(Inquiry& inquiry)
      : inquiry_(inquiry), graph_(graph_of_scan(inquiry)), grouping_(search_for_groups(inquiry, graph_)) {}

  bool run() {
    find_candidates();
    if (inquiry_.can_measure()) {
      confirm();
    } else {
      take_from_scan();
    }
    if (cuts_.empty()) return true;
    if (cuts_.size() > kMostCutsWithoutASoundSide && 2 * grouping_.main.size() < inquiry_.scan.members.size()) {
      name_spine();
      return false;
    }
    for (const Cut& cut : cuts_) {
      for (const Rank rank : cut.group) inquiry_.side[rank] = inquiry_.behind_cut.size();
      inquiry_.behind_cut.push_back(cut.group);
    }
    const auto is_grouped = [&](Rank rank) { return grouping_.place[rank] == 0 || inquiry_.side[rank] != 0; };
    inquiry_.scan.leave_out(inquiry_.results, inquiry_.rail, [&](const Path& path) {
      return is_grouped(path.from) && is_grouped(path.to) && inquiry_.side[path.from] != inquiry_.side[path.to];
    });
    std::ranges::copy_if(inquiry_.scan.members, std::back_inserter(loners_), std::not_fn(is_grouped));
    for (Cut& cut : cuts_) cut.switches = switches_of(cut.group);
    for (const Rank rank : loners_) inquiry_.side[rank] = side_of(rank);
    for (size_t index = 0; index < cuts_.size(); ++index) name(cuts_[index], index + 1);
    return true;
  }

 private:
  void find_candidates() {
    for (const std::vector<Rank>& group : grouping_.others) {
      if (group.size() < 2 || grouping_.main.size() < 2) continue;
      Cut cut{group};
      for (const Rank rank : group) {
        std::map<Rank, bool> is_bad_with;  // A pair may have been measured twice.
        for (const PairGraph::Edge& edge : graph_.edges_of(rank)) {
          if (grouping_.place[edge.partner] == 0) is_bad_with[edge.partner] = !edge.is_sound;
        }
        cut.crossings += is_bad_with.size();
        cut.bad_crossings += std::ranges::count_if(is_bad_with, [](const auto& pair) { return pair.second; });
      }
      if (static_cast<double>(cut.bad_crossings) >= kShareOfBadCrossings * static_cast<double>(cut.crossings))
        cuts_.push_back(std::move(cut));
    }
  }

  // Two ranks of the group that are on different hosts; others in each pass.
  Path pair_within(const std::vector<Rank>& group, size_t pass) const {
    Path pair{group[(pass + 1) % group.size()], group[(pass + 2) % group.size()], inquiry_.rail};
    for (size_t next = pass + 3; next <= pass + group.size() && inquiry_.fleet.are_local(pair.from, pair.to); ++next)
      pair.to = group[next % group.size()];
    return pair;
  }

  // Each pass measures one pair across each cut, which has the uplink to itself, and one pair within its group.
  void confirm() {
    const std::vector<Rank>& main = grouping_.main;
    for (size_t pass = 0; pass < inquiry_.retests.passes && !cuts_.empty(); ++pass) {
      std::vector<Path> pairs;
      for (const Cut& cut : cuts_) {
        const Rank partner =
            main[(pairs.size() / 2 + pass * std::max<size_t>(main.size() / inquiry_.retests.passes, 1)) % main.size()];
        pairs.push_back({cut.group[pass % cut.group.size()], partner, inquiry_.rail});
        pairs.push_back(pair_within(cut.group, pass));
      }
      const Inquiry::Measured measured = inquiry_.measure_apart(both_ways(pairs));
      for (size_t index = 0; index < cuts_.size(); ++index) {
        Cut& cut = cuts_[index];
        const Path& across = pairs[2 * index];
        const Path& within = pairs[2 * index + 1];
        const size_t before = cut.faulty.size();
        for (const Path& path : {across, across.reversed()}) {
          if (measured.faulty.contains(path)) cut.faulty.push_back(measured.faulty.at(path));
        }
        cut.faulty_passes += cut.faulty.size() > before ? 1 : 0;
        cut.sound_passes += measured.is_sound(within) && measured.is_sound(within.reversed()) ? 1 : 0;
      }
    }
    std::erase_if(cuts_, [&](const Cut& cut) {
      return cut.faulty_passes < inquiry_.passes_needed() || 2 * cut.sound_passes + 1 < inquiry_.retests.passes;
    });
  }

  void take_from_scan() {
    std::erase_if(cuts_, [](const Cut& cut) { return cut.bad_crossings < kLinksOfABadNode; });
    for (Cut& cut : cuts_) {
      for (const Rank rank : cut.group) {
        for (const uint32_t outlier : inquiry_.scan.outliers_by_rank[rank]) {
          const PathResult* const result = inquiry_.scan.outliers[outlier].result;
          if (grouping_.place[partner_of(rank, result->path)] == 0) cut.faulty.push_back(result);
        }
      }
    }
  }

  std::string retests_of(const Cut& cut) const {
    if (!inquiry_.can_measure()) return "";
    return fmt::format(" and in {} of {} retests", cut.faulty_passes, inquiry_.retests.passes);
  }

  void name_spine() {
    const Cut& first = cuts_.front();
    Suspect suspect = inquiry_.diagnosis().describe(
        SuspectKind::kRail, inquiry_.scan.members, first.faulty,
        fmt::format("between {} groups that are each healthy internally{}", cuts_.size() + 1, retests_of(first)));
    for (const Cut& cut : cuts_) suspect.groups.push_back(cut.group);
    suspect.groups.push_back(grouping_.main);
    add(std::move(suspect));
  }

  // The switches that have all of `group` below them, and otherwise only ranks whose side is not known.
  std::vector<const Switch*> switches_of(const std::vector<Rank>& group) const {
    std::vector<const Switch*> found;
    const auto is_loner = [&](Rank rank) {
      return !inquiry_.scan.has_member(rank) || std::ranges::binary_search(loners_, rank);
    };
    for (const Switch* one : inquiry_.fleet.uplinks(inquiry_.rail)) {
      if (std::ranges::includes(one->ranks, group) &&
          one->ranks.size() == group.size() + std::ranges::count_if(one->ranks, is_loner))
        found.push_back(one);
    }
    return found;
  }

  // The best that a bad node achieved with the ranks at that place of the grouping.
  Figures best_with(Rank loner, uint16_t place) const {
    Figures best;
    for (const PairGraph::Edge& edge : graph_.edges_of(loner)) {
      if (grouping_.place[edge.partner] == place) best = best.or_better(edge.figures);
    }
    return best;
  }

  static bool is_below(const std::vector<const Switch*>& switches, Rank rank) {
    return !switches.empty() && switches.front()->has(rank);
  }

  // The map decides which cut a bad node is behind. Failing that, it is the cut with whose ranks it does far better.
  uint16_t side_of(Rank loner) const {
    // The ranks of a group that proved to be no cut were slow only in the scan, so those figures place nobody.
    const bool is_alone = grouping_.others[grouping_.place[loner] - 1].size() == 1;
    uint16_t side = 0;
    Figures best = best_with(loner, 0);
    for (size_t index = 0; index < cuts_.size(); ++index) {
      if (is_below(cuts_[index].switches, loner)) return index + 1;
      const Figures inside = best_with(loner, grouping_.place[cuts_[index].group.front()]);
      if (cuts_[index].switches.empty() && is_alone && inquiry_.detector.is_far_better(inside, best))
        std::tie(side, best) = std::tuple(index + 1, inside);
    }
    return side;
  }

  // A bad node whose own fault hides the cut's is in neither group.
  void name(const Cut& cut, uint16_t side) {
    std::vector<std::vector<Rank>> groups = {cut.group, grouping_.main};
    std::vector<const Switch*> switches = cut.switches;
    const std::vector<const Switch*> far_ends =
        cuts_.size() == 1 ? switches_of(grouping_.main) : std::vector<const Switch*>();
    for (const Rank rank : loners_) {
      if (inquiry_.side[rank] == side) groups[0].push_back(rank);
      if (inquiry_.side[rank] == 0 &&
          (is_below(far_ends, rank) ||
           inquiry_.detector.is_far_better(best_with(rank, 0), best_with(rank, grouping_.place[cut.group.front()]))))
        groups[1].push_back(rank);
    }
    for (std::vector<Rank>& group : groups) std::ranges::sort(group);
    Suspect suspect = inquiry_.diagnosis().describe(
        SuspectKind::kCut, groups.front(), cut.faulty,
        fmt::format("for {} of {} pairs across{}", cut.bad_crossings, cut.crossings, retests_of(cut)));
    if (suspect.side != Side::kNetwork) suspect.evidence = "the pairs within each side are healthy";
    suspect.side = Side::kNetwork;
    suspect.groups = std::move(groups);
    std::ranges::copy(far_ends, std::back_inserter(switches));
    for (const Switch* one : switches) suspect.switches.push_back(one->name);
    add(std::move(suspect));
  }

  void add(Suspect suspect) {
    suspect.is_unconfirmed = !inquiry_.can_measure();
    inquiry_.verdicts.by_rail.push_back(std::move(suspect));
  }

  Inquiry& inquiry_;
  PairGraph graph_;
  PairGraph::Grouping grouping_;
  std::vector<Cut> cuts_;
  std::vector<Rank> loners_;  // In rising order: the members that are on no side of a cut.
};

}  // namespace

bool explain_cuts(Inquiry& inquiry) { return inquiry.scan.outliers.empty() || CutFinder(inquiry).run(); }

}  // namespace rackgauge::mesh
