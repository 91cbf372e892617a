#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {
namespace {

// In the order of PortState.
constexpr auto kStateWords = std::to_array<std::string_view>(
    {"up", "no link", "administratively down", "no address", "a link, but the port is not active",
     "another host has its address", "the control interface is down", "no such device"});
static_assert(kStateWords.size() == kPortStates.size());

Suspect port_suspect(const Fleet& fleet, Rank rank, size_t rail, Defect defect, std::string reason) {
  Suspect suspect = suspect_on_rail(fleet, {rank}, rail, defect);
  suspect.reason = std::move(reason);
  suspect.side = Side::kNetwork;
  return suspect;
}

const Port* port_labelled(const Node& node, const std::string& label) {
  for (const std::vector<Port>* ports : {&node.adapters, &node.interfaces}) {
    if (const auto found = std::ranges::find(*ports, label, &Port::label); found != ports->end()) return &*found;
  }
  return nullptr;
}

// Whether all the paths of `other` are also those of `suspect`.
bool covers(const Suspect& suspect, const Suspect& other) {
  return suspect.rail == other.rail && (other.is_node() || other.is_link()) &&
         std::ranges::includes(other.ranks, suspect.ranks);
}

// The new suspect replaces the entries that it explains better.
void add_outage(Suspect suspect, Verdicts& verdicts) {
  std::erase_if(verdicts.unstable, [&](const Suspect& outlier) { return covers(suspect, outlier); });
  std::erase_if(verdicts.by_rail,
                [&](const Suspect& other) { return covers(suspect, other) && other.defect == Defect::kUnreachable; });
  verdicts.by_rail.push_back(std::move(suspect));
}

struct Outage {
  const PathResult* first;
  bool ended;  // The path worked afterwards.
};

using Outages = std::map<Path, Outage>;

std::vector<Rank> sorted_ends(const Path& path) { return {std::min(path.from, path.to), std::max(path.from, path.to)}; }

class OutageLocalizer {
 public:
  // With `cut_off` it localises the paths that were cut off, and otherwise those that failed in another way.
  OutageLocalizer(const Fleet& fleet, const ResultLog& results, bool cut_off, Verdicts& verdicts)
      : fleet_(fleet), results_(results), cut_off_(cut_off), verdicts_(verdicts) {}

  void run() {
    collect();
    take_those_of_suspects();
    while (const std::optional<std::pair<uint8_t, Rank>> node = node_in_common()) {
      Outages own;
      for (const auto& [partner, paths] : paths_by_node_[*node]) {
        for (const Path& path : paths) own.insert(outages_.extract(path));
      }
      for (const auto& [partner, paths] : std::exchange(paths_by_node_[*node], {}))
        paths_by_node_[{node->first, partner}].erase(node->second);
      name({node->second}, own);
    }
    std::map<std::pair<uint8_t, std::vector<Rank>>, Outages> links;
    for (const auto& entry : outages_) links[{entry.first.rail, sorted_ends(entry.first)}].insert(entry);
    for (const auto& [link, own] : links) name(link.second, own);
  }

 private:
  void collect() {
    for (const PathResult& result : results_.all) {
      if (cut_off_ ? result.was_cut_off() : result.status == PathStatus::kFailed)
        outages_.try_emplace(result.path, Outage{&result, result.ok()});
    }
    if (outages_.empty()) return;
    last_success_.resize(fleet_.rails().size() * fleet_.size());
    for (const PathResult& result : results_.all) {
      if (result.ok()) last_success(result.path, 0) = last_success(result.path, 1) = result.batch;
      // Only retests measure a path again.
      if (!result.ok() || !results_.is_retest(result)) continue;
      const auto outage = outages_.find(result.path);
      if (outage != outages_.end() && result.batch > outage->second.first->batch) outage->second.ended = true;
    }
  }

  // The last batch in which the path's sender (end 0) sent, or its receiver (end 1) received.
  uint32_t& last_success(const Path& path, size_t end) {
    return last_success_[path.rail * fleet_.size() + (end == 0 ? path.from : path.to)][end];
  }

  // A node that is cut off from all its partners has come back once it works with any.
  bool came_back(const Suspect& suspect, const Path& path, const Outage& outage) {
    if (outage.ended || !suspect.is_node() || suspect.partial) return outage.ended;
    return last_success(path, path.from == suspect.ranks.front() ? 0 : 1) > outage.first->batch;
  }

  void take_those_of_suspects() {
    std::map<std::pair<uint8_t, std::vector<Rank>>, Suspect*> suspects;
    for (Suspect& suspect : verdicts_.by_rail) {
      if (suspect.is_node() || suspect.is_link()) {
        suspects[{suspect.rail, suspect.ranks}] = &suspect;
        continue;
      }
      const auto is_inside = [&](Rank rank) { return std::ranges::binary_search(suspect.ranks, rank); };
      std::erase_if(outages_, [&](const auto& entry) {
        const Path& path = entry.first;
        return path.rail == suspect.rail &&
               (suspect.kind == SuspectKind::kRail || is_inside(path.from) != is_inside(path.to));
      });
    }
    // For each way in which an unreachable suspect failed, outward or inward, whether it also worked that way. A node
    // that can never send has not come back by receiving, though a partner's fault broke one of those paths too.
    std::map<Suspect*, std::map<bool, bool>> worked;
    std::erase_if(outages_, [&](const auto& entry) {
      const auto& [path, outage] = entry;
      bool explained = false;
      for (const std::vector<Rank>& ranks : {std::vector{path.from}, std::vector{path.to}, sorted_ends(path)}) {
        const auto found = suspects.find({path.rail, ranks});
        if (found == suspects.end()) continue;
        explained = true;
        Suspect& suspect = *found->second;
        if (suspect.defect == Defect::kUnreachable)
          worked[&suspect][path.from == ranks.front()] |= came_back(suspect, path, outage);
      }
      return explained;
    });
    for (const auto& [suspect, ways] : worked) {
      if (!std::ranges::all_of(ways, [](const auto& way) { return way.second; })) continue;
      suspect->defect = Defect::kFlapping;
      suspect->reason += ", but it worked at other times";
    }
    for (const auto& [path, outage] : outages_) {
      paths_by_node_[{path.rail, path.from}][path.to].push_back(path);
      paths_by_node_[{path.rail, path.to}][path.from].push_back(path);
    }
  }

  // The node that lost the most partners, if at least half of them lost fewer. When a switch drops everything for a
  // while, all nodes lose equally many, and none is to blame.
  std::optional<std::pair<uint8_t, Rank>> node_in_common() const {
    std::optional<std::pair<uint8_t, Rank>> best;
    size_t most = 1;
    for (const auto& [node, partners] : paths_by_node_) {
      const size_t own = partners.size();
      if (own <= most) continue;
      const size_t with_fewer = std::ranges::count_if(partners, [&, rail = node.first](const auto& partner) {
        return paths_by_node_.at({rail, partner.first}).size() < own;
      });
      if (2 * with_fewer < own) continue;
      best = node;
      most = own;
    }
    return best;
  }

  void name(std::vector<Rank> ranks, const Outages& own) {
    const PathResult& first =
        *std::ranges::min_element(own, {}, [](const auto& entry) { return entry.second.first->batch; })->second.first;
    Suspect suspect = suspect_on_rail(fleet_, std::move(ranks), first.path.rail, Defect::kFailed);
    const bool ended =
        std::ranges::any_of(own, [&](const auto& entry) { return came_back(suspect, entry.first, entry.second); });
    suspect.reason = fmt::format("{} on {}, first in round {} ({}){}", cut_off_ ? "it was cut off" : "a run failed",
                                 counted(own.size(), "path"), results_.batches[first.batch].round,
                                 first.ok() ? "TCP timed out repeatedly" : results_.notes[first.note],
                                 ended ? ", and then worked again" : "");
    suspect.step = first.step + 1U;
    suspect.symptom = Symptom::kNoResult;
    suspect.evidence = "the pair's set-up or its transport failed";
    if (cut_off_) {
      suspect.defect = ended ? Defect::kFlapping : Defect::kUnreachable;
      suspect.side = Side::kNetwork;
      suspect.evidence = "both ends still answer over MPI";
    }
    add_outage(std::move(suspect), verdicts_);
  }

  const Fleet& fleet_;
  const ResultLog& results_;
  bool cut_off_;
  Verdicts& verdicts_;
  Outages outages_;  // Those that nothing explains yet.
  // The same, by rail and rank, and then by partner.
  std::map<std::pair<uint8_t, Rank>, std::map<Rank, std::vector<Path>>> paths_by_node_;
  std::vector<std::array<uint32_t, 2>> last_success_;
};

}  // namespace

std::string why_down(const Fleet& fleet, Rank rank, const Port& port) {
  return fmt::format("{} has no {}{}{} that is up ({})", fleet.names()[rank], port.number == 0 ? "interface" : "port",
                     port.device.empty() ? "" : " ", port.label(), kStateWords[static_cast<size_t>(port.state)]);
}

Suspect lost_rank_suspect(Rank rank, size_t rail, std::string reason) {
  return {
      .ranks = {rank}, .reason = std::move(reason), .defect = Defect::kLostRank, .rail = static_cast<uint8_t>(rail)};
}

void blame_down_ports(const Fleet& fleet, Verdicts& verdicts) {
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
    for (const auto& [rank, port] : fleet.rails()[rail].down) {
      verdicts.by_rail.push_back(
          fleet.node(rank).is_absent
              ? lost_rank_suspect(rank, rail, "it was in the scan that was resumed, and is not in this job")
              : port_suspect(fleet, rank, rail, Defect::kRailDown, why_down(fleet, rank, port)));
    }
  }
}

void blame_changed_ports(const Fleet& fleet, std::span<const Node> now, Verdicts& verdicts) {
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
    for (size_t rank = 0; rank < now.size(); ++rank) {
      const Port* before = port_labelled(fleet.node(rank), fleet.device_name(rank, rail));
      if (before == nullptr) continue;
      const Port missing{.device = before->device, .number = before->number, .state = PortState::kMissing};
      const Port* found = port_labelled(now[rank], before->label());
      const Port& after = found != nullptr ? *found : missing;
      if (!after.is_up()) {
        const std::string reason = why_down(fleet, rank, after) + ", though it had one at the start";
        add_outage(port_suspect(fleet, rank, rail, Defect::kRailDown, reason), verdicts);
      } else if (after.link_downs > before->link_downs) {
        const std::string reason = fmt::format("its link went down {} during the run, and came back",
                                               counted(after.link_downs - before->link_downs, "time"));
        add_outage(port_suspect(fleet, rank, rail, Defect::kFlapping, reason), verdicts);
      }
    }
  }
}

void blame_outages(const Fleet& fleet, const ResultLog& results, Verdicts& verdicts) {
  for (const bool cut_off : {true, false}) OutageLocalizer(fleet, results, cut_off, verdicts).run();
}

}  // namespace rackgauge::mesh
