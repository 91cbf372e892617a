#include <fmt/format.h>

#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

// A larger one is the rest of the fleet, and would be listed again for each cut.
constexpr size_t kMostHostsOfAFarSide = 32;

std::string remedy_for(const Suspect& suspect, bool has_common_cause) {
  const bool is_wide = !suspect.is_node() && !suspect.is_link();
  if (suspect.defect == Defect::kMtu) {
    return fmt::format("raise the MTU of {} to match the hosts' MTU, or lower all hosts' MTU to the size that passes",
                       suspect.is_node() ? "its switch port" : "the switch ports on those paths");
  }
  if (suspect.is_unconfirmed) return "finish the scan with --resume, or run it again, so that this is retested";
  if (suspect.kind == SuspectKind::kCut)
    return "check the cables, ports and error counters of the uplinks between the two groups; the nodes themselves are "
           "not at fault";
  if (is_wide) {
    return fmt::format(
        "check {}: power, logs, settings and firmware",
        suspect.kind == SuspectKind::kSwitch ? "that switch" : "the switches that the rail's paths share");
  }
  if (!suspect.cited.empty())
    return "run 'rackgauge check' there and repair what it finds, or what differs from the other nodes";
  switch (suspect.defect) {
    case Defect::kRailDown:
      return fmt::format("check {}; if the rail is not meant to be in use there, choose the others with --device",
                         has_common_cause ? "the rail's switches, and then each port's cable, state and address"
                                          : "the port's cable and switch port, its state and its address");
    case Defect::kFlapping:
      return has_common_cause
                 ? "look in the switches' logs for a restart, or for a link between them that went down"
                 : "reseat or change the cable and its transceivers, and read the switch port's log and dmesg";
    case Defect::kFailed:
      return "run 'rackgauge doctor' there, and 'rackgauge bench' with the same flags";
    case Defect::kLostRank:
      return "look for a crash or a hang there, or run again without that host";
    case Defect::kBusyHost:
      if (suspect.culprit) return culprit_remedy(*suspect.culprit) + "; then run again";
      return "stop the other work there, or give the rank CPUs of its own, and run again";
    case Defect::kPortRate:
      return "check the cable, the transceivers and the speed that is set at both ends";
    default:
      break;
  }
  const std::string_view firewall =
      suspect.defect == Defect::kUnreachable ? "make sure that no firewall blocks the ranks' TCP ports; then " : "";
  if (!suspect.is_node() || suspect.partial)
    return fmt::format("{}check the switches, uplinks and routes that those paths take", firewall);
  if (has_common_cause) {
    return fmt::format("{}check what those nodes share: a switch, its settings, firmware{}", firewall,
                       suspect.defect == Defect::kMissedLimit ? "; and that the flags allow the limit to be met" : "");
  }
  return fmt::format("{}take the node out of service, and check its adapter, cable and switch port", firewall);
}

Finding finding_for(const Fleet& fleet, std::span<const Suspect* const> group) {
  const Suspect& first = *group.front();
  std::vector<Rank> ranks;
  std::vector<std::string> ports;
  std::set<Rank> partners;
  for (const Suspect* suspect : group) {
    ranks.insert(ranks.end(), suspect->ranks.begin(), suspect->ranks.end());
    ports.insert(ports.end(), suspect->devices.begin(), suspect->devices.end());
    ports.insert(ports.end(), suspect->switches.begin(), suspect->switches.end());
    if (suspect->kind == SuspectKind::kCut)
      ranks.insert(ranks.end(), suspect->groups.back().begin(), suspect->groups.back().end());
    partners.insert(suspect->bad_partners.begin(), suspect->bad_partners.end());
  }
  ranks.insert(ranks.end(), partners.begin(), partners.end());
  std::string message = fmt::format("{}: {}", title_of(fleet, first), reason_and_evidence(first));
  if (first.defect == Defect::kRailDown && first.is_node()) {
    message = fmt::format("{} is down on {} of {} ranks{}: {}", fleet.rails()[first.rail].title(), group.size(),
                          fleet.size(), group.size() > kMostSeparateFindings ? ", " + fleet.names().list(ranks) : "",
                          short_list(group.size(), [&](size_t index) { return group[index]->reason; }));
  } else if (group.size() > 1) {
    message = fmt::format("{} fall short in the same way: {}; the first: {}",
                          counted(group.size(), first.is_node() ? "node" : "link"), fleet.names().list(group),
                          reason_and_evidence(first));
  }
  if (!partners.empty()) {
    message += fmt::format("; only the paths with {} are bad, so the fault may lie between them",
                           fleet.names().list(std::vector(partners.begin(), partners.end())));
  }
  return {std::string(name_of(kDefects, first.defect)), Severity::kError, message, remedy_for(first, group.size() > 1),
          subjects(fleet, ranks, ports)};
}

}  // namespace

std::vector<std::string> subjects(const Fleet& fleet, std::span<const Rank> ranks,
                                  const std::vector<std::string>& others) {
  std::set<std::string> known;
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && known.insert(name).second) names.push_back(name);
  };
  // A job that failed at start-up has ranks, but no fleet.
  for (const Rank rank : ranks) add(rank < fleet.size() ? fleet.node(rank).host.name : "");
  // A PCI address has a dot after its colons.
  for (const std::string& other : others)
    add(other.find('.', other.find(':')) == std::string::npos ? adapter_of(other) : other);
  return names;
}

std::string title_of(const Fleet& fleet, const Suspect& suspect) {
  const RankNames& names = fleet.names();
  const std::string rail = suspect.devices.empty() ? "" : fmt::format(" [{}]", suspect.devices.front());
  if (suspect.kind == SuspectKind::kRail) return "the fabric" + rail;
  if (suspect.kind == SuspectKind::kSwitch)
    return fmt::format("the switch {}, with {}{}", word_list(suspect.switches), names.list(suspect.ranks), rail);
  if (suspect.kind != SuspectKind::kCut) return names.with_devices(suspect);
  const std::string path =
      suspect.switches.empty()
          ? "the path"
          : fmt::format("the uplink{} of {},", suspect.switches.size() > 1 ? "s" : "", word_list(suspect.switches));
  const std::vector<Rank>& far = suspect.groups.back();
  const bool is_the_rest = far.size() > kMostHostsOfAFarSide && far.size() > 2 * suspect.ranks.size();
  return fmt::format("{} between {} and {}{}", path, names.ranges(suspect.ranks),
                     is_the_rest ? fmt::format("the other {} ranks", far.size()) : names.ranges(far), rail);
}

std::vector<Finding> suspect_findings(const Survey& survey) {
  const std::vector<Suspect> all = merged(survey.verdicts.by_rail, true);
  std::map<std::tuple<SuspectKind, Defect, uint8_t, bool, bool>, std::vector<const Suspect*>> groups;
  std::vector<Finding> findings;
  for (const Suspect& suspect : all) {
    // The failure's own finding names a rank that this job lost.
    if (suspect.defect == Defect::kLostRank && !survey.fleet.node(suspect.ranks.front()).is_absent) continue;
    if ((suspect.is_node() || suspect.is_link()) && (suspect.cited.empty() || suspect.defect == Defect::kRailDown)) {
      groups[{suspect.kind, suspect.defect, suspect.rail, suspect.partial, suspect.is_unconfirmed}].push_back(&suspect);
    } else {
      findings.push_back(finding_for(survey.fleet, std::array{&suspect}));
    }
  }
  for (const auto& [key, group] : groups) {
    const Suspect& first = *group.front();
    const bool has_one_cause = group.size() > kMostSeparateFindings || first.partial ||
                               first.defect == Defect::kRailDown || 2 * group.size() > survey.fleet.size();
    if (has_one_cause) {
      findings.push_back(finding_for(survey.fleet, group));
    } else {
      for (const Suspect* const& suspect : group) findings.push_back(finding_for(survey.fleet, {&suspect, 1}));
    }
  }
  return findings;
}

}  // namespace rackgauge::mesh
