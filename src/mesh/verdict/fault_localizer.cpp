// Fault localisation: from the paths that fell short in the scan, the outliers, to the nodes and links that cause them.
//
// Each rail is treated by itself. Ranks that are suspects already take no part. Every other rank is in one state:
//   candidate    Most of its paths in one direction are outliers, or more than chance explains.
//   known good   It is no candidate, and it had a sound path. Candidates are retested with these.
//   undecided    Neither: the scan did not measure it, or the rail has only two ranks.
//   named        It has been listed as a node, and so accounts for every outlier on its paths. This state is final.
// The steps are:
//  1. Find the candidates, worst first. Outliers that a worse candidate accounts for do not count against its partners.
//  2. Retest each candidate both ways, with another partner in each pass. It is named if it falls short in most passes,
//     or in all of them where ranks share CPUs.
//  3. Retest each outlier that no named node accounts for, as a link. It lasts only if it falls short in every pass.
//  4. Lasting outliers that meet in one node name that node as partial. The others are named as links.
//  5. Outliers that did not last are grouped in the same way, and listed as unstable.
// Invariants: the scan's tally and the baselines do not change here, so no retest makes a new candidate. Nothing
// becomes a suspect without falling short again. In the end each outlier is accounted for by a suspect, is unstable, or
// is counted as not retested.
#include <fmt/format.h>

#include "mesh/verdict/rail_scan.h"

namespace rackgauge::mesh {
namespace {

// This bounds the time that a pass of retests takes.
constexpr size_t kMostRetestedPathsOfARank = 16;
// A node that is sound with this many partners is not the cause of its bad paths.
constexpr size_t kSoundPartnersOfASoundNode = 2;

using ResultList = std::vector<const PathResult*>;

size_t partners_in(Rank rank, const ResultList& results) {
  std::set<Rank> partners;
  for (const PathResult* result : results) partners.insert(partner_of(rank, result->path));
  return partners.size();
}

// Localises the faults of one rail.
class FaultLocalizer {
 public:
  FaultLocalizer(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector, const Retests& retests,
                 RailScan scan, Verdicts& verdicts)
      : fleet_(fleet),
        results_(results),
        detector_(detector),
        retests_(retests),
        diagnosis_(fleet, results, detector),
        scan_(std::move(scan)),
        rail_(scan_.outliers.front().result->path.rail),
        verdicts_(verdicts),
        is_named_(fleet.size()),
        nobody_(fleet.size()) {}

  void run() {
    find_candidates();
    retest_nodes();
    const std::map<Path, const PathResult*> doubtful = doubtful_paths();
    const std::map<Path, const PathResult*> lasting = retest_links(doubtful);
    list_suspects(lasting, true);
    if (lasting.empty()) note_recovered();
    std::map<Path, const PathResult*> passing = doubtful;
    std::erase_if(passing, [&](const auto& entry) {
      return lasting.contains(entry.first) || lasting.contains(entry.first.reversed()) || touches_named(entry.first);
    });
    list_suspects(passing, false);
    verdicts_.not_retested += std::ranges::count_if(scan_.outliers, [&](const Outlier& outlier) {
      return !touches_named(outlier.result->path) && !doubtful.contains(outlier.result->path);
    });
  }

 private:
  bool touches_named(const Path& path) const { return is_named_[path.from] || is_named_[path.to]; }

  // Takes the worst rank first, so that its partners are not blamed for it.
  void find_candidates() {
    std::vector<Rank> ranks = scan_.members;
    std::vector<bool> culprits(fleet_.size());
    std::vector<std::pair<double, size_t>> gravity(fleet_.size());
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
      } else if (scan_.has_a_sound_path(rank)) {
        known_good_.push_back(rank);
      }
    }
    std::ranges::sort(candidates_);
    std::ranges::sort(known_good_);
  }

  // A candidate's partner is another rank in each pass, and on another host if there is one.
  Rank partner_for(size_t candidate, unsigned pass) const {
    const Rank rank = candidates_[candidate];
    // A few good ranks would take hours to meet thousands of candidates, so those then meet their neighbours.
    if (candidates_.size() > kMostRetestedPathsOfARank * known_good_.size()) {
      const size_t place = std::ranges::lower_bound(scan_.members, rank) - scan_.members.begin();
      return scan_.members[(place + 1 + pass % (scan_.members.size() - 1)) % scan_.members.size()];
    }
    const size_t start = candidate + pass * std::max<size_t>(known_good_.size() / retests_.passes, 1);
    for (size_t index = start; index < start + known_good_.size(); ++index) {
      if (const Rank partner = known_good_[index % known_good_.size()]; !fleet_.are_local(rank, partner))
        return partner;
    }
    return known_good_[start % known_good_.size()];
  }

  // Where ranks share CPUs, whatever else runs there slows every pair. A sound pair, the control, shows by how much.
  std::optional<Path> control_beside(std::span<const Path> paths) {
    if (!fleet_.shares_cpus() || known_good_.size() < 2) return std::nullopt;
    for (size_t tries = 0; tries < known_good_.size(); ++tries, ++next_control_) {
      const Path path{known_good_[next_control_ % known_good_.size()],
                      known_good_[(next_control_ + 1) % known_good_.size()], rail_};
      const bool fell_short = std::ranges::any_of(scan_.outliers_by_rank[path.from], [&](uint32_t outlier) {
        return partner_of(path.from, scan_.outliers[outlier].result->path) == path.to;
      });
      if (fell_short || std::ranges::count(paths, path) > 0) continue;
      ++next_control_;
      return path;
    }
    return std::nullopt;
  }

  // Runs one pass of retests, and returns the gravest step of each path that falls short again.
  std::map<Path, const PathResult*> measure(std::span<const Batch> batches, std::optional<Path> control) const {
    const size_t first = results_.all.size();
    retests_.run(batches, Purpose::kRetest);
    std::map<uint16_t, const PathResult*> controls;
    for (size_t index = first; index < results_.all.size(); ++index) {
      const PathResult& result = results_.all[index];
      if (result.path == control && result.ok()) controls[result.step] = &result;
    }
    std::map<Path, const PathResult*> faulty;
    for (size_t index = first; index < results_.all.size(); ++index) {
      const PathResult& result = results_.all[index];
      if (result.path == control || !detector_.classify(result, controls[result.step])) continue;
      const PathResult*& gravest = faulty.try_emplace(result.path, &result).first->second;
      if (detector_.classify(result) > detector_.classify(*gravest)) gravest = &result;
    }
    return faulty;
  }

  std::map<Path, const PathResult*> measure_apart(std::vector<Path> paths) {
    const std::optional<Path> control = control_beside(paths);
    if (control) paths.push_back(*control);
    return measure(pack(std::move(paths), fleet_, retests_.parallel, true), control);
  }

  // For each rank and direction, how many sound paths the scan had between it and other candidates.
  std::vector<DirectionCounts> sound_paths_among_candidates() const {
    std::vector<DirectionCounts> counts(fleet_.size());
    std::vector<bool> is_candidate(fleet_.size());
    for (const Rank rank : candidates_) is_candidate[rank] = true;
    const auto is_among_them = [&](const Path& path) {
      return path.rail == rail_ && is_candidate[path.from] && is_candidate[path.to];
    };
    for (const PathResult& result : results_.all) {
      if (result.step != 0 || !is_among_them(result.path) || results_.is_retest(result)) continue;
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

  // Without known good ranks, a sound rank is retested with bad ones and falls short too. It is not named if each
  // partner that it fell short with is worse, and has a lasting fault.
  bool had_only_worse_partners(Rank rank, const std::vector<bool>& has_lasting_fault) const {
    return known_good_.empty() && std::ranges::all_of(scan_.bad_partners(rank), [&](Rank partner) {
             return has_lasting_fault[partner] &&
                    scan_.outliers_by_rank[partner].size() > scan_.outliers_by_rank[rank].size();
           });
  }

  void retest_nodes() {
    std::vector<std::array<ResultList, 2>> faulty(candidates_.size());
    for (unsigned pass = 0; pass < retests_.passes && !candidates_.empty(); ++pass) {
      std::vector<Path> paths(2 * candidates_.size());
      for (size_t index = 0; index < candidates_.size(); ++index) {
        paths[index] = {candidates_[index], partner_for(index, pass), rail_};
        paths[candidates_.size() + index] = paths[index].reversed();
      }
      const std::map<Path, const PathResult*> found = measure_apart(paths);
      for (size_t index = 0; index < paths.size(); ++index) {
        if (const auto entry = found.find(paths[index]); entry != found.end())
          faulty[index % candidates_.size()][index / candidates_.size()].push_back(entry->second);
      }
    }
    // On shared CPUs, outliers are too common for a majority to prove anything.
    const size_t needed = fleet_.shares_cpus() ? retests_.passes : retests_.passes / 2 + 1;
    const std::vector<DirectionCounts> sound_among_them = sound_paths_among_candidates();
    std::vector<bool> has_lasting_fault(fleet_.size());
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
        // Two bad nodes are not sound with each other, but two behind one bad uplink are.
        partial &= scan_.tested[rank][way] - bad[way] >= kSoundPartnersOfASoundNode || sound_among_them[rank][way] > 0;
      }
      if (lasting.empty() || had_only_worse_partners(rank, has_lasting_fault)) continue;
      is_named_[rank] = true;
      const std::string extent = fmt::format("with {} of {} partners and in {} of {} retests", std::ranges::max(bad),
                                             std::ranges::max(scan_.tested[rank]), repeats, retests_.passes);
      Suspect& node = verdicts_.by_rail.emplace_back(diagnosis_.describe({rank}, std::move(lasting), extent));
      node.partial = partial;
      if (partial) node.bad_partners = scan_.bad_partners(rank);
    }
  }

  // One outlier may be noise, but a rank that was slow with most of its partners has not earned a pass. Outages are
  // named elsewhere, and the shares of paths that contend vary.
  void note_recovered() {
    for (const Rank rank : scan_.members) {
      DirectionCounts slow{};
      for (const uint32_t outlier : scan_.outliers_by_rank[rank]) {
        const PathResult& result = *scan_.outliers[outlier].result;
        if (result.ok() && !touches_named(result.path) && !results_.batches[result.batch].together)
          ++slow[direction_of(rank, result.path)];
      }
      const auto is_most = [&](size_t way) {
        return slow[way] >= kLinksOfABadNode && 2 * slow[way] > scan_.tested[rank][way];
      };
      if (is_most(0) || is_most(1)) verdicts_.recovered[rail_].push_back(rank);
    }
  }

  // The outliers that no named node accounts for. A rank with too many keeps only its gravest.
  std::map<Path, const PathResult*> doubtful_paths() const {
    std::vector<Outlier> outliers;
    std::ranges::copy_if(scan_.outliers, std::back_inserter(outliers),
                         [&](const Outlier& outlier) { return !touches_named(outlier.result->path); });
    std::ranges::stable_sort(outliers, std::greater(), &Outlier::fault);
    std::vector<size_t> taken(fleet_.size());
    std::map<Path, const PathResult*> paths;
    for (const Outlier& outlier : outliers) {
      const Path& path = outlier.result->path;
      if (std::max(taken[path.from], taken[path.to]) >= kMostRetestedPathsOfARank) continue;
      for (const Rank rank : {path.from, path.to}) ++taken[rank];
      paths.emplace(path, outlier.result);
    }
    return paths;
  }

  // No other path can confirm that a link is bad, so it must fall short every time. A path that fell short under
  // contention is retested with the same contenders.
  std::map<Path, const PathResult*> retest_links(std::map<Path, const PathResult*> doubtful) {
    for (unsigned pass = 0; pass < retests_.passes && !doubtful.empty(); ++pass) {
      std::vector<Path> paths;
      std::set<uint32_t> contended;
      for (const auto& [path, result] : doubtful) {
        paths.push_back(path);
        if (results_.batches[result->batch].together) contended.insert(result->batch);
      }
      std::map<Path, const PathResult*> again =
          contended.empty() ? measure_apart(paths) : measure(results_.repeats(contended), std::nullopt);
      std::erase_if(again, [&](const auto& entry) { return !doubtful.contains(entry.first); });
      doubtful = std::move(again);
    }
    return doubtful;
  }

  // Lists the paths as suspects if they are `lasting`, and else as unstable. Each is a link, unless many meet in one
  // node.
  void list_suspects(const std::map<Path, const PathResult*>& paths, bool lasting) {
    std::vector<Suspect>& list = lasting ? verdicts_.by_rail : verdicts_.unstable;
    const std::string extent =
        lasting ? fmt::format("in the scan and in {0} of {0} retests", retests_.passes) : "but not in every retest";
    std::map<Rank, ResultList> results_by_rank;
    for (const auto& [path, result] : paths) {
      for (const Rank rank : {path.from, path.to}) results_by_rank[rank].push_back(result);
    }
    std::vector<Rank> ranks;
    ranks.reserve(results_by_rank.size());
    for (const auto& [rank, results] : results_by_rank) ranks.push_back(rank);
    std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return results_by_rank[rank].size(); });
    size_t unexplained = std::ranges::count_if(
        scan_.outliers, [&](const Outlier& outlier) { return !touches_named(outlier.result->path); });
    for (const Rank rank : ranks) {
      ResultList& own = results_by_rank[rank];
      std::erase_if(own, [&](const PathResult* result) { return touches_named(result->path); });
      const DirectionCounts bad = scan_.count_outliers(rank, is_named_);
      if (partners_in(rank, own) < kLinksOfABadNode || !scan_.stands_out(bad, unexplained)) continue;
      is_named_[rank] = true;
      unexplained -= bad[0] + bad[1];
      const std::string partners =
          fmt::format("with {} of {} partners", std::ranges::max(bad), std::ranges::max(scan_.tested[rank]));
      Suspect& node = list.emplace_back(diagnosis_.describe({rank}, own, fmt::format("{}, {}", partners, extent)));
      node.partial = true;
      for (const PathResult* result : own) node.bad_partners.insert(partner_of(rank, result->path));
    }
    std::map<std::pair<Rank, Rank>, ResultList> links;
    for (const auto& [path, result] : paths) {
      if (!touches_named(path)) links[std::minmax(path.from, path.to)].push_back(result);
    }
    for (const auto& [ends, results] : links) {
      Suspect& link = list.emplace_back(diagnosis_.describe({ends.first, ends.second}, results, extent));
      const Path& path = results.front()->path;
      const auto is_sound = [&](Rank rank) {
        const size_t way = direction_of(rank, path);
        return scan_.count_outliers(rank, nobody_)[way] < scan_.tested[rank][way];
      };
      if (!lasting || link.side != Side::kUnknown || !is_sound(path.from) || !is_sound(path.to)) continue;
      link.side = Side::kNetwork;
      link.evidence = "both ends are sound with other partners";
    }
  }

  const Fleet& fleet_;
  const ResultLog& results_;
  const OutlierDetector& detector_;
  const Retests& retests_;
  Diagnosis diagnosis_;
  RailScan scan_;
  uint8_t rail_;
  Verdicts& verdicts_;
  std::vector<Rank> candidates_;
  std::vector<Rank> known_good_;
  std::vector<bool> is_named_;
  std::vector<bool> nobody_;
  size_t next_control_ = 0;
};

}  // namespace

void localize_faults(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector,
                     const Retests& retests, Verdicts& verdicts) {
  for (RailScan& scan : tally_scan(fleet, results, detector, verdicts.by_rail)) {
    if (!scan.outliers.empty()) FaultLocalizer(fleet, results, detector, retests, std::move(scan), verdicts).run();
  }
}

}  // namespace rackgauge::mesh
