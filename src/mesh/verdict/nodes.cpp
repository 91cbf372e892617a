// Finds the bad nodes of a rail. Ranks that are suspects already take no part. Every other rank is in one state:
//   candidate    Most of its paths in one direction are outliers, or more than chance explains.
//   known good   It is no candidate, and it had a healthy path. Candidates are retested with these.
//   undecided    Neither: the scan did not measure it, or the rail has only two ranks.
// Each candidate is retested both ways, with another partner on its own side of any cut in each pass. It is named if it
// falls short in most passes, or in all of them where ranks share CPUs.
#include <fmt/format.h>

#include "mesh/verdict/inquiry.h"

namespace rackgauge::mesh {
namespace {

// A node that is healthy with this many partners is not the cause of its bad paths.
constexpr size_t kSoundPartnersOfASoundNode = 2;

class NodeFinder {
 public:
  explicit NodeFinder(Inquiry& inquiry) : inquiry_(inquiry), scan_(inquiry.scan), nobody_(inquiry.fleet.size()) {}

  void run() {
    find_candidates();
    if (inquiry_.can_measure()) return retest_nodes();
    name_from_scan();
  }

 private:
  // Takes the worst rank first, so that its partners are not blamed for it.
  void find_candidates() {
    std::vector<Rank> ranks = scan_.members;
    std::vector<bool> culprits(inquiry_.fleet.size());
    std::vector<std::pair<double, size_t>> gravity(inquiry_.fleet.size());
    for (const Rank rank : ranks) {
      const DirectionCounts bad = scan_.count_outliers(rank, culprits);
      const auto share = [&](size_t way) {
        return static_cast<double>(bad[way]) / static_cast<double>(std::max<size_t>(scan_.tested[rank][way], 1));
      };
      gravity[rank] = {std::max(share(0), share(1)), bad[0] + bad[1]};
    }
    const bool any_sound = std::ranges::any_of(ranks, [&](Rank rank) { return scan_.has_a_sound_path(rank); });
    std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return gravity[rank]; });
    size_t unexplained = scan_.outliers.size();
    for (const Rank rank : ranks) {
      const DirectionCounts bad = scan_.count_outliers(rank, culprits);
      const DirectionCounts all = scan_.count_outliers(rank, nobody_);
      // Paths to a culprit say nothing of this rank. If it had no others, only a retest can clear it.
      const auto is_most = [&](size_t way) {
        const size_t sound = scan_.tested[rank][way] - all[way];
        return bad[way] > sound || (sound == 0 && all[way] > 0);
      };
      if (scan_.members.size() > 2 && (is_most(0) || is_most(1) || scan_.stands_out(bad, unexplained))) {
        candidates_.push_back(rank);
        culprits[rank] = any_sound && std::max(bad[0], bad[1]) > 1;
        if (culprits[rank]) unexplained -= bad[0] + bad[1];
      } else if (inquiry_.side[rank] == 0 && (scan_.has_a_sound_path(rank) || inquiry_.behind_cut.size() > 1)) {
        inquiry_.known_good.push_back(rank);
      }
    }
    std::ranges::sort(candidates_);
    std::ranges::sort(inquiry_.known_good);
  }

  // A candidate's partner is another rank in each pass, and on another host if there is one.
  Rank partner_for(size_t candidate, unsigned pass) const {
    const Rank rank = candidates_[candidate];
    if (const std::vector<Rank>& group = inquiry_.behind_cut[inquiry_.side[rank]]; !group.empty()) {
      const size_t place = candidate + pass;
      return group[(group[place % group.size()] == rank ? place + 1 : place) % group.size()];
    }
    // A few good ranks would take hours to meet thousands of candidates, so those then meet their neighbours.
    if (candidates_.size() > kMostRetestedPathsOfARank * inquiry_.known_good.size()) {
      const size_t place = std::ranges::lower_bound(scan_.members, rank) - scan_.members.begin();
      return scan_.members[(place + 1 + pass % (scan_.members.size() - 1)) % scan_.members.size()];
    }
    const size_t start = candidate + pass * std::max<size_t>(inquiry_.known_good.size() / inquiry_.retests.passes, 1);
    for (size_t index = start; index < start + inquiry_.known_good.size(); ++index) {
      if (const Rank partner = inquiry_.known_good[index % inquiry_.known_good.size()];
          !inquiry_.fleet.are_local(rank, partner))
        return partner;
    }
    return inquiry_.known_good[start % inquiry_.known_good.size()];
  }

  // For each rank and direction, how many healthy paths the scan had between it and other candidates.
  std::vector<DirectionCounts> sound_paths_among_candidates() const {
    std::vector<DirectionCounts> counts(inquiry_.fleet.size());
    std::vector<bool> is_candidate(inquiry_.fleet.size());
    for (const Rank rank : candidates_) is_candidate[rank] = true;
    const auto is_among_them = [&](const Path& path) {
      return path.rail == inquiry_.rail && is_candidate[path.from] && is_candidate[path.to];
    };
    for (const PathResult& result : inquiry_.results.all) {
      if (result.step != 0 || !is_among_them(result.path) || inquiry_.results.is_retest(result)) continue;
      ++counts[result.path.from][0];
      ++counts[result.path.to][1];
    }
    for (const Outlier& outlier : scan_.outliers) {
      if (!is_among_them(outlier.result->path)) continue;
      --counts[outlier.result->path.from][0];
      --counts[outlier.result->path.to][1];
    }
    return counts;
  }

  // Without known good ranks, a healthy rank is retested with bad ones and falls short too. It is not named if each
  // partner that it fell short with is worse, and has a lasting fault.
  bool had_only_worse_partners(Rank rank, const std::vector<bool>& has_lasting_fault) const {
    return inquiry_.known_good.empty() && std::ranges::all_of(scan_.bad_partners(rank), [&](Rank partner) {
             return has_lasting_fault[partner] &&
                    scan_.outliers_by_rank[partner].size() > scan_.outliers_by_rank[rank].size();
           });
  }

  void retest_nodes() {
    std::vector<std::array<ResultList, 2>> faulty(candidates_.size());
    for (unsigned pass = 0; pass < inquiry_.retests.passes && !candidates_.empty(); ++pass) {
      std::vector<Path> paths(2 * candidates_.size());
      for (size_t index = 0; index < candidates_.size(); ++index) {
        paths[index] = {candidates_[index], partner_for(index, pass), inquiry_.rail};
        paths[candidates_.size() + index] = paths[index].reversed();
      }
      const std::map<Path, const PathResult*> found = inquiry_.measure_apart(paths).faulty;
      for (size_t index = 0; index < paths.size(); ++index) {
        if (const auto entry = found.find(paths[index]); entry != found.end())
          faulty[index % candidates_.size()][index / candidates_.size()].push_back(entry->second);
      }
    }
    const size_t needed = inquiry_.passes_needed();
    const std::vector<DirectionCounts> sound_among_them = sound_paths_among_candidates();
    std::vector<bool> has_lasting_fault(inquiry_.fleet.size());
    for (size_t index = 0; index < candidates_.size(); ++index)
      has_lasting_fault[candidates_[index]] = std::max(faulty[index][0].size(), faulty[index][1].size()) >= needed;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      const Rank rank = candidates_[index];
      const DirectionCounts bad = scan_.count_outliers(rank, nobody_);
      ResultList lasting;
      size_t repeats = 0;
      bool partial = true;
      for (const size_t way : {0, 1}) {
        const ResultList& again = faulty[index][way];
        repeats = std::max(repeats, again.size());
        if (again.size() < needed) continue;
        std::ranges::copy(again, std::back_inserter(lasting));
        // Two bad nodes are not healthy with each other, but two behind one bad uplink are.
        partial &= scan_.tested[rank][way] - bad[way] >= kSoundPartnersOfASoundNode || sound_among_them[rank][way] > 0;
      }
      if (lasting.empty() || had_only_worse_partners(rank, has_lasting_fault)) continue;
      inquiry_.is_named[rank] = true;
      const std::string extent = fmt::format("with {} of {} partners and in {} of {} retests", std::ranges::max(bad),
                                             std::ranges::max(scan_.tested[rank]), repeats, inquiry_.retests.passes);
      Suspect& node = inquiry_.verdicts.by_rail.emplace_back(
          inquiry_.diagnosis().describe(SuspectKind::kNode, {rank}, std::move(lasting), extent));
      node.partial = partial;
      if (partial) node.bad_partners = scan_.bad_partners(rank);
    }
  }

  // Without retests, only several partners are evidence enough. The worst rank comes first, as in find_candidates().
  void name_from_scan() {
    std::ranges::stable_sort(candidates_, std::greater(),
                             [&](Rank rank) { return scan_.outliers_by_rank[rank].size(); });
    for (const Rank rank : candidates_) {
      ResultList faulty;
      DirectionCounts unexplained{};
      for (const uint32_t outlier : scan_.outliers_by_rank[rank]) {
        const PathResult* const result = scan_.outliers[outlier].result;
        if (inquiry_.is_explained(result->path)) continue;
        faulty.push_back(result);
        ++unexplained[direction_of(rank, result->path)];
      }
      const size_t bad = std::ranges::max(unexplained);
      if (bad < std::min(kLinksOfABadNode, scan_.members.size() - 1) || inquiry_.known_good.empty()) continue;
      inquiry_.is_named[rank] = true;
      const std::string extent = fmt::format("with {} of {} partners", bad, std::ranges::max(scan_.tested[rank]));
      inquiry_.verdicts.by_rail.push_back(inquiry_.diagnosis().describe(SuspectKind::kNode, {rank}, faulty, extent));
      inquiry_.verdicts.by_rail.back().is_unconfirmed = true;
    }
  }

  Inquiry& inquiry_;
  const RailScan& scan_;
  std::vector<bool> nobody_;
  std::vector<Rank> candidates_;
};

}  // namespace

void explain_nodes(Inquiry& inquiry) { NodeFinder(inquiry).run(); }

}  // namespace rackgauge::mesh
