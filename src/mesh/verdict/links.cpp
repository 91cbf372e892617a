// Explains the outliers that no cut or node accounts for. Each is retested as a link, and lasts only if it falls short
// in every pass. Lasting outliers that meet in one node name that node as partial, and the others are named as links.
// Outliers that did not last are grouped in the same way, and listed as unstable.
#include <fmt/format.h>

#include "mesh/verdict/inquiry.h"

namespace rackgauge::mesh {
namespace {

size_t partners_in(Rank rank, const ResultList& results) {
  std::set<Rank> partners;
  for (const PathResult* result : results) partners.insert(partner_of(rank, result->path));
  return partners.size();
}

class LinkFinder {
 public:
  explicit LinkFinder(Inquiry& inquiry) : inquiry_(inquiry), scan_(inquiry.scan), nobody_(inquiry.fleet.size()) {}

  void run() {
    const std::map<Path, const PathResult*> doubtful =
        inquiry_.can_measure() ? inquiry_.gravest_outliers() : std::map<Path, const PathResult*>();
    const std::map<Path, const PathResult*> lasting = retest_links(doubtful);
    list_suspects(lasting, true);
    if (lasting.empty() && inquiry_.can_measure()) note_recovered();
    std::map<Path, const PathResult*> passing = doubtful;
    std::erase_if(passing, [&](const auto& entry) {
      return lasting.contains(entry.first) || lasting.contains(entry.first.reversed()) ||
             inquiry_.is_explained(entry.first);
    });
    list_suspects(passing, false);
    inquiry_.verdicts.not_retested += std::ranges::count_if(scan_.outliers, [&](const Outlier& outlier) {
      return !inquiry_.is_explained(outlier.result->path) && !doubtful.contains(outlier.result->path);
    });
  }

 private:
  // By rank: in how many rounds after the scan it was slow. Contention has been shown to explain such rounds, if any.
  std::vector<size_t> slow_rounds_after_scan() const {
    const ResultLog& results = inquiry_.results;
    std::vector<size_t> counts(inquiry_.fleet.size());
    if (std::ranges::count(inquiry_.verdicts.oversubscription, inquiry_.rail, &Oversubscription::rail) > 0)
      return counts;
    std::set<std::pair<Rank, size_t>> rounds;
    for (size_t batch = 0; batch < results.batches.size(); ++batch) {
      const BatchRecord& record = results.batches[batch];
      if (record.purpose == Purpose::kScan || record.round == 0 || record.together) continue;
      for (size_t index = record.first_result; index < results.batch_end(batch); ++index) {
        const PathResult& result = results.all[index];
        if (result.path.rail != inquiry_.rail || !result.ok() || !inquiry_.detector.classify(result)) continue;
        for (const Rank rank : {result.path.from, result.path.to})
          counts[rank] += rounds.emplace(rank, record.round).second ? 1 : 0;
      }
    }
    return counts;
  }

  // One outlier may be noise, but a rank that was slow with most of its partners has not earned a pass. Nor may the
  // rounds that came before its retests save one that stayed slow for as long as those would have taken. Where ranks
  // share CPUs, only retests have a control. Outages are named elsewhere, and the shares of paths that contend vary.
  void note_recovered() {
    const std::vector<size_t> later = slow_rounds_after_scan();
    for (const Rank rank : scan_.members) {
      DirectionCounts slow{};
      for (const uint32_t outlier : scan_.outliers_by_rank[rank]) {
        const PathResult& result = *scan_.outliers[outlier].result;
        if (result.ok() && !inquiry_.is_explained(result.path) && !inquiry_.results.batches[result.batch].together)
          ++slow[direction_of(rank, result.path)];
      }
      const auto is_most = [&](size_t way) {
        return slow[way] >= kLinksOfABadNode && 2 * slow[way] > scan_.tested[rank][way];
      };
      const bool was_mostly_slow = is_most(0) || is_most(1);
      const bool lasted = slow[0] + slow[1] > 0 && !inquiry_.fleet.shares_cpus() &&
                          later[rank] >= (std::ranges::max(slow) >= kLinksOfABadNode ? inquiry_.passes_needed()
                                                                                     : inquiry_.retests.passes);
      if (!was_mostly_slow && !lasted) continue;
      Recovered& recovered = inquiry_.verdicts.recovered[inquiry_.rail];
      recovered.ranks.push_back(rank);
      recovered.lasted |= lasted;
    }
  }

  // No other path can confirm that a link is bad, so it must fall short every time. A path that fell short under
  // contention is retested with the same contenders.
  std::map<Path, const PathResult*> retest_links(std::map<Path, const PathResult*> doubtful) {
    for (unsigned pass = 0; pass < inquiry_.retests.passes && !doubtful.empty(); ++pass) {
      std::vector<Path> paths;
      std::set<uint32_t> contended;
      for (const auto& [path, result] : doubtful) {
        paths.push_back(path);
        if (inquiry_.results.batches[result->batch].together) contended.insert(result->batch);
      }
      std::map<Path, const PathResult*> again =
          (contended.empty() ? inquiry_.measure_apart(paths)
                             : inquiry_.measure(inquiry_.results.repeats(contended), Purpose::kRetest))
              .faulty;
      std::erase_if(again, [&](const auto& entry) { return !doubtful.contains(entry.first); });
      doubtful = std::move(again);
    }
    return doubtful;
  }

  // Lists the paths as suspects if they are `lasting`, and else as unstable. Each is a link, unless many meet in one
  // node.
  void list_suspects(const std::map<Path, const PathResult*>& paths, bool lasting) {
    std::vector<Suspect>& list = lasting ? inquiry_.verdicts.by_rail : inquiry_.verdicts.unstable;
    const std::string extent = lasting ? fmt::format("in the scan and in {0} of {0} retests", inquiry_.retests.passes)
                                       : "but not in every retest";
    std::map<Rank, ResultList> results_by_rank;
    for (const auto& [path, result] : paths) {
      for (const Rank rank : {path.from, path.to}) results_by_rank[rank].push_back(result);
    }
    std::vector<Rank> ranks;
    ranks.reserve(results_by_rank.size());
    for (const auto& [rank, results] : results_by_rank) ranks.push_back(rank);
    std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return results_by_rank[rank].size(); });
    size_t unexplained = std::ranges::count_if(
        scan_.outliers, [&](const Outlier& outlier) { return !inquiry_.is_explained(outlier.result->path); });
    for (const Rank rank : ranks) {
      ResultList& own = results_by_rank[rank];
      std::erase_if(own, [&](const PathResult* result) { return inquiry_.is_explained(result->path); });
      const DirectionCounts bad = scan_.count_outliers(rank, inquiry_.is_named);
      if (partners_in(rank, own) < kLinksOfABadNode || !scan_.stands_out(bad, unexplained)) continue;
      inquiry_.is_named[rank] = true;
      unexplained -= bad[0] + bad[1];
      const std::string partners =
          fmt::format("with {} of {} partners", std::ranges::max(bad), std::ranges::max(scan_.tested[rank]));
      Suspect& node = list.emplace_back(
          inquiry_.diagnosis().describe(SuspectKind::kNode, {rank}, own, fmt::format("{}, {}", partners, extent)));
      node.partial = true;
      for (const PathResult* result : own) node.bad_partners.insert(partner_of(rank, result->path));
    }
    std::map<std::pair<Rank, Rank>, ResultList> links;
    for (const auto& [path, result] : paths) {
      if (!inquiry_.is_explained(path)) links[std::minmax(path.from, path.to)].push_back(result);
    }
    for (const auto& [ends, results] : links) {
      Suspect& link = list.emplace_back(
          inquiry_.diagnosis().describe(SuspectKind::kLink, {ends.first, ends.second}, results, extent));
      const Path& path = results.front()->path;
      const auto is_sound = [&](Rank rank) {
        const size_t way = direction_of(rank, path);
        return scan_.count_outliers(rank, nobody_)[way] < scan_.tested[rank][way];
      };
      if (!lasting || link.side != Side::kUnknown || !is_sound(path.from) || !is_sound(path.to)) continue;
      link.side = Side::kNetwork;
      link.evidence = "both ends are healthy with other partners";
    }
  }

  Inquiry& inquiry_;
  const RailScan& scan_;
  std::vector<bool> nobody_;
};

}  // namespace

void explain_links(Inquiry& inquiry) { LinkFinder(inquiry).run(); }

}  // namespace rackgauge::mesh
