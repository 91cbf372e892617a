#include "mesh/verdict/inquiry.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace rackgauge::mesh {
namespace {

// Bad links to fewer partners are never the node's fault.
constexpr size_t kLinksOfABadNode = 3;
// It bounds the time that a pass takes.
constexpr size_t kMostRetestedPathsOfARank = 16;
// A node that is sound with this many partners is not the cause of its bad paths.
constexpr size_t kSoundPartnersOfASoundNode = 2;

using CellList = std::vector<const Cell*>;

// The gravest cell of a path that fell short.
struct Dip {
  const Cell* cell;
  Fault fault;
};

// Of one rank's paths: [0] those on which it sends, [1] those on which it receives.
using Counts = std::array<size_t, 2>;

// What the scan showed of one rail.
struct Scan {
  explicit Scan(size_t ranks) : is_left_out(ranks), tested(ranks), dips_of(ranks) {}

  std::vector<bool> is_left_out;  // By rank: it is a suspect already, and its paths are not counted here.
  std::vector<Counts> tested;
  std::vector<Dip> dips;
  std::vector<std::vector<uint32_t>> dips_of;  // By rank, into `dips`.
};

Rank partner_of(Rank rank, const Path& path) { return path.from == rank ? path.to : path.from; }
size_t direction_of(Rank rank, const Path& path) { return path.from == rank ? 0 : 1; }

size_t partners_in(Rank rank, const CellList& cells) {
  std::set<Rank> partners;
  for (const Cell* cell : cells) partners.insert(partner_of(rank, cell->path));
  return partners.size();
}

// Whether a count is too high for the unluckiest of the ranks, if the faults fall at random with that mean. This is
// Chernoff's bound on a Poisson tail.
bool is_beyond_chance(double count, double mean, double ranks) {
  constexpr double kRisk = 0.1;
  return count > mean && count * std::log(count / mean) - count + mean > std::log(ranks / kRisk);
}

std::vector<Scan> scans_of(const Fleet& fleet, const Cells& cells, const Yardstick& yardstick,
                           std::span<const Suspect> known) {
  std::vector<Scan> scans(fleet.rails().size(), Scan(fleet.size()));
  for (const Suspect& node : known) scans[node.rail].is_left_out[node.ranks.front()] = true;
  bool path_has_dip = false;
  for (const Cell& cell : cells.all) {
    Scan& scan = scans[cell.path.rail];
    if (cells.is_retest(cell) || scan.is_left_out[cell.path.from] || scan.is_left_out[cell.path.to]) continue;
    if (cell.step == 0) {
      path_has_dip = false;
      ++scan.tested[cell.path.from][0];
      ++scan.tested[cell.path.to][1];
    }
    const Fault fault = yardstick.fault_of(cell);
    if (!fault) continue;
    if (!std::exchange(path_has_dip, true)) {
      for (const Rank rank : {cell.path.from, cell.path.to}) scan.dips_of[rank].push_back(scan.dips.size());
      scan.dips.push_back({&cell, fault});
    }
    if (fault > scan.dips.back().fault) scan.dips.back() = {&cell, fault};
  }
  return scans;
}

// Finds the bad nodes and links of one rail, in this order:
//  1. A rank whose paths mostly dipped, or more than chance explains, is a candidate. It is retested with ranks that
//     are known to be good, and named if it falls short again.
//  2. Each dip that no named node accounts for is retested as a link. Lasting ones that meet in one node name that node
//     as partial; the rest are named as links.
//  3. What is left did not last, and is listed as unstable.
class RailInquiry {
 public:
  RailInquiry(const Fleet& fleet, const Cells& cells, const Yardstick& yardstick, const Retests& retests, Scan scan,
              Verdicts& verdicts)
      : fleet_(fleet),
        cells_(cells),
        yardstick_(yardstick),
        retests_(retests),
        describer_(fleet, cells, yardstick),
        scan_(std::move(scan)),
        rail_(scan_.dips.front().cell->path.rail),
        verdicts_(verdicts),
        is_named_(fleet.size()),
        nobody_(fleet.size()) {
    for (size_t rank = 0; rank < fleet.size(); ++rank) {
      if (!scan_.is_left_out[rank]) members_.push_back(rank);
    }
  }

  void run() {
    find_candidates();
    retest_nodes();
    const std::map<Path, const Cell*> doubtful = doubtful_paths();
    const std::map<Path, const Cell*> lasting = retest_links(doubtful);
    name(lasting, true);
    if (lasting.empty()) note_recovered();
    std::map<Path, const Cell*> passing = doubtful;
    std::erase_if(passing, [&](const auto& entry) {
      return lasting.contains(entry.first) || lasting.contains(entry.first.reversed()) || touches_named(entry.first);
    });
    name(passing, false);
    verdicts_.not_retested += std::ranges::count_if(scan_.dips, [&](const Dip& dip) {
      return !touches_named(dip.cell->path) && !doubtful.contains(dip.cell->path);
    });
  }

 private:
  bool touches_named(const Path& path) const { return is_named_[path.from] || is_named_[path.to]; }

  // Leaving out those that a rank in `culprits` accounts for.
  Counts dips_of(Rank rank, const std::vector<bool>& culprits) const {
    Counts counts{};
    for (const uint32_t dip : scan_.dips_of[rank]) {
      const Path& path = scan_.dips[dip].cell->path;
      if (!culprits[partner_of(rank, path)]) ++counts[direction_of(rank, path)];
    }
    return counts;
  }

  // A bad switch gives every node some bad paths. `all` counts the rail's dips that no culprit accounts for.
  bool stands_out(const Counts& bad, size_t all) const {
    const auto ranks = static_cast<double>(members_.size());
    const size_t own = std::ranges::max(bad);
    return own >= kLinksOfABadNode &&
           is_beyond_chance(static_cast<double>(own), static_cast<double>(all - bad[0] - bad[1]) / (ranks - 1), ranks);
  }

  bool has_a_sound_path(Rank rank) const {
    return scan_.dips_of[rank].size() < scan_.tested[rank][0] + scan_.tested[rank][1];
  }

  // The worst rank first, so that its partners are not blamed for it.
  void find_candidates() {
    std::vector<Rank> ranks = members_;
    std::vector<bool> culprits(fleet_.size());
    std::vector<std::pair<double, size_t>> gravity(fleet_.size());
    for (const Rank rank : ranks) {
      const Counts bad = dips_of(rank, culprits);
      const auto share = [&](size_t way) {
        return static_cast<double>(bad[way]) / static_cast<double>(std::max<size_t>(scan_.tested[rank][way], 1));
      };
      gravity[rank] = {std::max(share(0), share(1)), bad[0] + bad[1]};
    }
    const bool any_sound = std::ranges::any_of(ranks, [&](Rank rank) { return has_a_sound_path(rank); });
    std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return gravity[rank]; });
    size_t unexplained = scan_.dips.size();
    for (const Rank rank : ranks) {
      const Counts bad = dips_of(rank, culprits);
      const Counts all = dips_of(rank, nobody_);
      // Paths to a culprit say nothing of this rank. If it had no others, only a retest can clear it.
      const auto is_most = [&](size_t way) {
        const size_t sound = scan_.tested[rank][way] - all[way];
        return bad[way] > sound || (sound == 0 && all[way] > 0);
      };
      if (members_.size() > 2 && (is_most(0) || is_most(1) || stands_out(bad, unexplained))) {
        candidates_.push_back(rank);
        culprits[rank] = any_sound && std::max(bad[0], bad[1]) > 1;
        if (culprits[rank]) unexplained -= bad[0] + bad[1];
      } else if (has_a_sound_path(rank)) {
        known_good_.push_back(rank);
      }
    }
    std::ranges::sort(candidates_);
    std::ranges::sort(known_good_);
  }

  // Another one in each pass, and on another host if there is one.
  Rank partner_for(size_t candidate, unsigned pass) const {
    const Rank rank = candidates_[candidate];
    // A few good ranks would take hours to meet thousands of candidates, so those then meet their neighbours.
    if (candidates_.size() > kMostRetestedPathsOfARank * known_good_.size()) {
      const size_t place = std::ranges::lower_bound(members_, rank) - members_.begin();
      return members_[(place + 1 + pass % (members_.size() - 1)) % members_.size()];
    }
    const size_t start = candidate + pass * std::max<size_t>(known_good_.size() / retests_.passes, 1);
    for (size_t index = start; index < start + known_good_.size(); ++index) {
      if (const Rank partner = known_good_[index % known_good_.size()]; !fleet_.are_local(rank, partner))
        return partner;
    }
    return known_good_[start % known_good_.size()];
  }

  // Where ranks share CPUs, whatever else runs there slows every pair. A sound pair shows by how much.
  std::optional<Path> control_beside(std::span<const Path> paths) {
    if (!fleet_.shares_cpus() || known_good_.size() < 2) return std::nullopt;
    for (size_t tries = 0; tries < known_good_.size(); ++tries, ++next_control_) {
      const Path path{known_good_[next_control_ % known_good_.size()],
                      known_good_[(next_control_ + 1) % known_good_.size()], rail_};
      const bool dipped = std::ranges::any_of(scan_.dips_of[path.from], [&](uint32_t dip) {
        return partner_of(path.from, scan_.dips[dip].cell->path) == path.to;
      });
      if (dipped || std::ranges::count(paths, path) > 0) continue;
      ++next_control_;
      return path;
    }
    return std::nullopt;
  }

  // The gravest cell of each path that falls short again.
  std::map<Path, const Cell*> measure(std::span<const Batch> batches, std::optional<Path> control) const {
    const size_t first = cells_.all.size();
    retests_.run(batches, Purpose::kRetest);
    std::map<uint16_t, const Cell*> controls;
    for (size_t index = first; index < cells_.all.size(); ++index) {
      const Cell& cell = cells_.all[index];
      if (cell.path == control && cell.ok()) controls[cell.step] = &cell;
    }
    std::map<Path, const Cell*> faulty;
    for (size_t index = first; index < cells_.all.size(); ++index) {
      const Cell& cell = cells_.all[index];
      if (cell.path == control || !yardstick_.fault_of(cell, controls[cell.step])) continue;
      const Cell*& gravest = faulty.try_emplace(cell.path, &cell).first->second;
      if (yardstick_.fault_of(cell) > yardstick_.fault_of(*gravest)) gravest = &cell;
    }
    return faulty;
  }

  std::map<Path, const Cell*> measure_apart(std::vector<Path> paths) {
    const std::optional<Path> control = control_beside(paths);
    if (control) paths.push_back(*control);
    return measure(pack(std::move(paths), fleet_, retests_.parallel, true), control);
  }

  // For each rank and direction, how many sound paths the scan had between it and other candidates.
  std::vector<Counts> sound_paths_among_candidates() const {
    std::vector<Counts> counts(fleet_.size());
    std::vector<bool> is_candidate(fleet_.size());
    for (const Rank rank : candidates_) is_candidate[rank] = true;
    const auto is_among_them = [&](const Path& path) {
      return path.rail == rail_ && is_candidate[path.from] && is_candidate[path.to];
    };
    for (const Cell& cell : cells_.all) {
      if (cell.step != 0 || !is_among_them(cell.path) || cells_.is_retest(cell)) continue;
      ++counts[cell.path.from][0];
      ++counts[cell.path.to][1];
    }
    for (const Dip& dip : scan_.dips) {
      if (!is_among_them(dip.cell->path)) continue;
      --counts[dip.cell->path.from][0];
      --counts[dip.cell->path.to][1];
    }
    return counts;
  }

  std::set<Rank> bad_partners_of(Rank rank) const {
    std::set<Rank> partners;
    for (const uint32_t dip : scan_.dips_of[rank]) partners.insert(partner_of(rank, scan_.dips[dip].cell->path));
    return partners;
  }

  // With too few sound ranks to retest it with, a sound one shares the faults of its partners.
  bool had_only_worse_partners(Rank rank, const std::vector<bool>& has_lasting_fault) const {
    return known_good_.empty() && std::ranges::all_of(bad_partners_of(rank), [&](Rank partner) {
             return has_lasting_fault[partner] && scan_.dips_of[partner].size() > scan_.dips_of[rank].size();
           });
  }

  void retest_nodes() {
    std::vector<std::array<CellList, 2>> faulty(candidates_.size());
    for (unsigned pass = 0; pass < retests_.passes && !candidates_.empty(); ++pass) {
      std::vector<Path> paths(2 * candidates_.size());
      for (size_t index = 0; index < candidates_.size(); ++index) {
        paths[index] = {candidates_[index], partner_for(index, pass), rail_};
        paths[candidates_.size() + index] = paths[index].reversed();
      }
      const std::map<Path, const Cell*> found = measure_apart(paths);
      for (size_t index = 0; index < paths.size(); ++index) {
        if (const auto entry = found.find(paths[index]); entry != found.end())
          faulty[index % candidates_.size()][index / candidates_.size()].push_back(entry->second);
      }
    }
    // On shared CPUs, dips are too common for a majority to prove anything.
    const size_t needed = fleet_.shares_cpus() ? retests_.passes : retests_.passes / 2 + 1;
    const std::vector<Counts> sound_among_them = sound_paths_among_candidates();
    std::vector<bool> has_lasting_fault(fleet_.size());
    for (size_t index = 0; index < candidates_.size(); ++index)
      has_lasting_fault[candidates_[index]] = std::max(faulty[index][0].size(), faulty[index][1].size()) >= needed;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      const Rank rank = candidates_[index];
      const Counts bad = dips_of(rank, nobody_);
      CellList lasting;
      size_t repeats = 0;
      bool partial = true;
      for (const size_t way : {0, 1}) {
        const CellList& again = faulty[index][way];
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
      Suspect& node = verdicts_.by_rail.emplace_back(describer_.describe({rank}, std::move(lasting), extent));
      node.partial = partial;
      if (partial) node.bad_partners = bad_partners_of(rank);
    }
  }

  // One dip may be noise, but a rank that was slow with most of its partners has not earned a pass. Outages are named
  // elsewhere, and the shares of paths that contend vary.
  void note_recovered() {
    for (const Rank rank : members_) {
      Counts slow{};
      for (const uint32_t dip : scan_.dips_of[rank]) {
        const Cell& cell = *scan_.dips[dip].cell;
        if (cell.ok() && !touches_named(cell.path) && !cells_.batches[cell.batch].together)
          ++slow[direction_of(rank, cell.path)];
      }
      const auto is_most = [&](size_t way) {
        return slow[way] >= kLinksOfABadNode && 2 * slow[way] > scan_.tested[rank][way];
      };
      if (is_most(0) || is_most(1)) verdicts_.recovered[rail_].push_back(rank);
    }
  }

  // The dips that no named node accounts for: the gravest of each rank.
  std::map<Path, const Cell*> doubtful_paths() const {
    std::vector<Dip> dips;
    std::ranges::copy_if(scan_.dips, std::back_inserter(dips),
                         [&](const Dip& dip) { return !touches_named(dip.cell->path); });
    std::ranges::stable_sort(dips, std::greater(), &Dip::fault);
    std::vector<size_t> taken(fleet_.size());
    std::map<Path, const Cell*> paths;
    for (const Dip& dip : dips) {
      const Path& path = dip.cell->path;
      if (std::max(taken[path.from], taken[path.to]) >= kMostRetestedPathsOfARank) continue;
      for (const Rank rank : {path.from, path.to}) ++taken[rank];
      paths.emplace(path, dip.cell);
    }
    return paths;
  }

  // No other path can confirm that a link is bad, so it must fall short every time. What showed under contention is
  // retested under the same.
  std::map<Path, const Cell*> retest_links(std::map<Path, const Cell*> doubtful) {
    for (unsigned pass = 0; pass < retests_.passes && !doubtful.empty(); ++pass) {
      std::vector<Path> paths;
      std::set<uint32_t> company;
      for (const auto& [path, cell] : doubtful) {
        paths.push_back(path);
        if (cells_.batches[cell->batch].together) company.insert(cell->batch);
      }
      std::map<Path, const Cell*> again =
          company.empty() ? measure_apart(paths) : measure(cells_.repeat_of(company), std::nullopt);
      std::erase_if(again, [&](const auto& entry) { return !doubtful.contains(entry.first); });
      doubtful = std::move(again);
    }
    return doubtful;
  }

  // As links, unless many of them meet in one node.
  void name(const std::map<Path, const Cell*>& paths, bool lasting) {
    std::vector<Suspect>& list = lasting ? verdicts_.by_rail : verdicts_.unstable;
    const std::string extent =
        lasting ? fmt::format("in the scan and in {0} of {0} retests", retests_.passes) : "but not in every retest";
    std::map<Rank, CellList> cells_of;
    for (const auto& [path, cell] : paths) {
      for (const Rank rank : {path.from, path.to}) cells_of[rank].push_back(cell);
    }
    std::vector<Rank> ranks;
    ranks.reserve(cells_of.size());
    for (const auto& [rank, cells] : cells_of) ranks.push_back(rank);
    std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return cells_of[rank].size(); });
    size_t unexplained =
        std::ranges::count_if(scan_.dips, [&](const Dip& dip) { return !touches_named(dip.cell->path); });
    for (const Rank rank : ranks) {
      CellList& own = cells_of[rank];
      std::erase_if(own, [&](const Cell* cell) { return touches_named(cell->path); });
      const Counts bad = dips_of(rank, is_named_);
      if (partners_in(rank, own) < kLinksOfABadNode || !stands_out(bad, unexplained)) continue;
      is_named_[rank] = true;
      unexplained -= bad[0] + bad[1];
      const std::string partners =
          fmt::format("with {} of {} partners", std::ranges::max(bad), std::ranges::max(scan_.tested[rank]));
      Suspect& node = list.emplace_back(describer_.describe({rank}, own, fmt::format("{}, {}", partners, extent)));
      node.partial = true;
      for (const Cell* cell : own) node.bad_partners.insert(partner_of(rank, cell->path));
    }
    std::map<std::pair<Rank, Rank>, CellList> links;
    for (const auto& [path, cell] : paths) {
      if (!touches_named(path)) links[std::minmax(path.from, path.to)].push_back(cell);
    }
    for (const auto& [ends, cells] : links) {
      Suspect& link = list.emplace_back(describer_.describe({ends.first, ends.second}, cells, extent));
      const Path& path = cells.front()->path;
      const auto is_sound = [&](Rank rank) {
        const size_t way = direction_of(rank, path);
        return dips_of(rank, nobody_)[way] < scan_.tested[rank][way];
      };
      if (!lasting || link.side != Side::kUnknown || !is_sound(path.from) || !is_sound(path.to)) continue;
      link.side = Side::kNetwork;
      link.evidence = "both ends are sound with other partners";
    }
  }

  const Fleet& fleet_;
  const Cells& cells_;
  const Yardstick& yardstick_;
  const Retests& retests_;
  Describer describer_;
  Scan scan_;
  uint8_t rail_;
  Verdicts& verdicts_;
  std::vector<Rank> members_;  // Those that are not left out.
  std::vector<Rank> candidates_;
  std::vector<Rank> known_good_;
  std::vector<bool> is_named_;
  std::vector<bool> nobody_;
  size_t next_control_ = 0;
};

}  // namespace

void inquire(const Fleet& fleet, const Cells& cells, const Yardstick& yardstick, const Retests& retests,
             Verdicts& verdicts) {
  for (Scan& scan : scans_of(fleet, cells, yardstick, verdicts.by_rail)) {
    if (!scan.dips.empty()) RailInquiry(fleet, cells, yardstick, retests, std::move(scan), verdicts).run();
  }
}

}  // namespace rackgauge::mesh
