// Puts one suspect in place of many that a rail or a switch of the map explains.
#include <fmt/format.h>

#include "mesh/verdict/rail_scan.h"

namespace rackgauge::mesh {
namespace {

constexpr size_t kFewestNodesOfARail = 3;
// The chance that bad links which fall at random crowd onto any one uplink as much as those that name it.
constexpr double kRiskOfAFalseUplink = 0.01;

// A figure that is this many times further off than another has a separate cause. Loss varies too much for this test.
constexpr float kSpreadOfOneCause = 2;

bool is_far_worse(const Suspect& one, const Suspect& other) {
  if (one.symptom != other.symptom) return one.symptom > other.symptom;
  return one.symptom != Symptom::kLoss && one.factor > kSpreadOfOneCause * other.factor;
}

// The suspect that each rank is by itself on that rail, or null. It goes stale when the verdicts change.
std::vector<const Suspect*> nodes_by_rank(const Fleet& fleet, uint8_t rail, const Verdicts& verdicts) {
  std::vector<const Suspect*> nodes(fleet.size());
  for (const Suspect& suspect : verdicts.by_rail) {
    if (suspect.rail == rail && suspect.is_node()) nodes[suspect.ranks.front()] = &suspect;
  }
  return nodes;
}

// One suspect for all of the `ranks` that answered, if each of them is a suspect with the same fault of its path.
std::optional<Suspect> shared_fault(const Fleet& fleet, SuspectKind kind, std::vector<Rank> ranks,
                                    std::span<const Suspect* const> nodes) {
  std::erase_if(ranks, [&](Rank rank) { return nodes[rank] != nullptr && nodes[rank]->defect == Defect::kLostRank; });
  const Suspect* const first = ranks.empty() ? nullptr : nodes[ranks.front()];
  const auto is_alike = [&](Rank rank) {
    return nodes[rank] != nullptr && nodes[rank]->defect == first->defect &&
           (nodes[rank]->symptom != first->symptom ||
            (!is_far_worse(*nodes[rank], *first) && !is_far_worse(*first, *nodes[rank])));
  };
  if (first == nullptr || ranks.size() < (kind == SuspectKind::kRail ? kFewestNodesOfARail : 2) ||
      first->side == Side::kHost || first->defect == Defect::kFailed || !std::ranges::all_of(ranks, is_alike))
    return std::nullopt;
  // A whole rail that is down, or that misses a limit, more likely was not meant to be tested like this.
  if (kind == SuspectKind::kRail && (first->defect == Defect::kRailDown || first->defect == Defect::kMissedLimit))
    return std::nullopt;
  Suspect suspect = *first;
  suspect.kind = kind;
  suspect.reason = fmt::format("all of its {} fall short in the same way; {}: {}", counted(ranks.size(), "node"),
                               fleet.names()[ranks.front()], first->reason);
  suspect.ranks = std::move(ranks);
  suspect.devices = devices_of_rail(fleet, suspect.rail);
  suspect.partial = false;
  suspect.bad_partners.clear();
  return suspect;
}

void replace_nodes(std::vector<Suspect> wider, Verdicts& verdicts) {
  for (Suspect& suspect : wider) {
    std::erase_if(verdicts.by_rail, [&](const Suspect& node) {
      return node.rail == suspect.rail && node.is_node() &&
             std::ranges::binary_search(suspect.ranks, node.ranks.front());
    });
    verdicts.by_rail.push_back(std::move(suspect));
  }
}

void blame_rail_or_switches(const Fleet& fleet, uint8_t rail, Verdicts& verdicts) {
  std::vector<const Suspect*> nodes = nodes_by_rank(fleet, rail, verdicts);
  if (std::optional<Suspect> whole = shared_fault(fleet, SuspectKind::kRail, fleet.all_ranks(), nodes))
    return replace_nodes({std::move(*whole)}, verdicts);
  std::vector<const Switch*> switches = fleet.uplinks(rail);
  std::ranges::stable_sort(switches, std::greater(), [](const Switch* one) { return one->ranks.size(); });
  std::vector<Suspect> found;
  for (const Switch* one : switches) {
    std::optional<Suspect> suspect = shared_fault(fleet, SuspectKind::kSwitch, one->ranks, nodes);
    if (!suspect) continue;
    for (const Rank rank : suspect->ranks) nodes[rank] = nullptr;
    suspect->switches = {one->name};
    found.push_back(std::move(*suspect));
  }
  replace_nodes(std::move(found), verdicts);
}

// Whether only its paths show the fault, so that an uplink could be the cause as well.
bool shows_only_on_paths(const Suspect& node) {
  return node.symptom != Symptom::kNone && node.side != Side::kHost && node.defect != Defect::kPortRate &&
         node.defect != Defect::kFailed && node.cited.empty();
}

// A node with no healthy host beside it on its switch was slow only across the uplink. Its own fault is shown only if
// it is far worse than another node there.
void doubt_nodes_without_sound_neighbours(const Fleet& fleet, uint8_t rail, Verdicts& verdicts) {
  const std::vector<const Suspect*> nodes = nodes_by_rank(fleet, rail, verdicts);
  std::map<const Suspect*, const Switch*> doubted;
  for (const Switch* one : fleet.uplinks(rail)) {
    if (std::ranges::any_of(one->ranks, [&](Rank rank) { return nodes[rank] == nullptr; })) continue;
    for (const Rank rank : one->ranks) {
      const auto is_milder = [&](Rank other) {
        return shows_only_on_paths(*nodes[other]) && is_far_worse(*nodes[rank], *nodes[other]);
      };
      if (shows_only_on_paths(*nodes[rank]) && std::ranges::none_of(one->ranks, is_milder))
        doubted.emplace(nodes[rank], one);
    }
  }
  for (Suspect& node : verdicts.by_rail) {
    const auto found = doubted.find(&node);
    if (found == doubted.end()) continue;
    node.partial = true;
    node.switches = {found->second->name};
    node.reason += fmt::format("; {} has no healthy host, so its uplink may be the cause", found->second->name);
  }
}

// The bad pairs of a link, or of a node that is healthy with other partners.
std::vector<std::pair<Rank, Rank>> bad_pairs_of(const Suspect& suspect) {
  if (suspect.is_link()) return {{suspect.ranks.front(), suspect.ranks.back()}};
  std::vector<std::pair<Rank, Rank>> pairs;
  if (!suspect.is_node() || !suspect.partial) return pairs;
  for (const Rank partner : suspect.bad_partners) pairs.emplace_back(suspect.ranks.front(), partner);
  return pairs;
}

// The logarithm of Chernoff's bound on the chance that `count` or more of `all` trials succeed, each with that chance.
double log_chance_of(double count, double all, double chance) {
  const double share = count / all;
  if (share <= chance) return 0;
  return -count * std::log(share / chance) - (count < all ? (all - count) * std::log((1 - share) / (1 - chance)) : 0);
}

// One bad uplink of several takes only some of a switch's paths, which show as links. Returns whether it named one.
bool blame_likeliest_uplink(const Fleet& fleet, uint8_t rail, Verdicts& verdicts) {
  std::vector<std::vector<Rank>> partners(fleet.size());
  double all = 0;
  for (const Suspect& suspect : verdicts.by_rail) {
    if (suspect.rail != rail) continue;
    for (const auto& [one, other] : bad_pairs_of(suspect)) {
      partners[one].push_back(other);
      partners[other].push_back(one);
      ++all;
    }
  }
  const std::vector<const Switch*> switches = fleet.uplinks(rail);
  const Switch* likeliest = nullptr;
  size_t its_pairs = 0;
  double least = std::log(kRiskOfAFalseUplink / static_cast<double>(std::max<size_t>(switches.size(), 1)));
  for (const Switch* one : switches) {
    size_t crossing = 0;
    size_t most_of_a_rank = 0;
    for (const Rank rank : one->ranks) {
      const size_t own = std::ranges::count_if(partners[rank], [&](Rank other) { return !one->has(other); });
      crossing += own;
      most_of_a_rank = std::max(most_of_a_rank, own);
    }
    const auto ranks = static_cast<double>(fleet.size());
    const auto below = static_cast<double>(one->ranks.size());
    const double chance =
        log_chance_of(static_cast<double>(crossing), all, 2 * below * (ranks - below) / (ranks * (ranks - 1)));
    // If most of the bad pairs share one node, that node is the cause.
    if (crossing < kLinksOfABadNode || 2 * most_of_a_rank > crossing || chance >= least) continue;
    std::tie(likeliest, its_pairs, least) = std::tuple(one, crossing, chance);
  }
  if (likeliest == nullptr) return false;

  const auto is_explained = [&](const Suspect& suspect) {
    const std::vector<std::pair<Rank, Rank>> pairs = bad_pairs_of(suspect);
    const size_t across = std::ranges::count_if(
        pairs, [&](const auto& pair) { return likeliest->has(pair.first) != likeliest->has(pair.second); });
    return suspect.rail == rail && 2 * across > pairs.size();
  };
  const auto first = std::ranges::find_if(verdicts.by_rail, is_explained);
  if (first == verdicts.by_rail.end()) return false;
  Suspect cut = *first;
  cut.reason = fmt::format("{} pairs across it fall short, and others do not; {}: {}", its_pairs,
                           fleet.names().list(first->ranks), first->reason);
  cut.kind = SuspectKind::kCut;
  cut.ranks = likeliest->ranks;
  cut.groups = {cut.ranks, {}};
  std::ranges::set_difference(fleet.all_ranks(), cut.ranks, std::back_inserter(cut.groups.back()));
  cut.devices = devices_of_rail(fleet, rail);
  cut.switches = {likeliest->name};
  cut.side = Side::kNetwork;
  cut.evidence = "one of several uplinks may be bad";
  cut.partial = true;
  cut.bad_partners.clear();
  std::erase_if(verdicts.by_rail, is_explained);
  verdicts.by_rail.push_back(std::move(cut));
  return true;
}

}  // namespace

void blame_common_causes(const Fleet& fleet, Verdicts& verdicts) {
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
    blame_rail_or_switches(fleet, rail, verdicts);
    doubt_nodes_without_sound_neighbours(fleet, rail, verdicts);
    while (blame_likeliest_uplink(fleet, rail, verdicts)) {
    }
  }
}

}  // namespace rackgauge::mesh
