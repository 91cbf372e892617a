#include <fmt/format.h>

#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

// More suspects than this with one defect on one rail are taken to have one cause.
constexpr size_t kMostSeparateFindings = 3;

std::string remedy_for(const Suspect& suspect, bool has_common_cause) {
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
      return "stop the other work there, or give the rank CPUs of its own, and run again";
    case Defect::kPortRate:
      return "check the cable, the transceivers and the speed that is set at both ends";
    default:
      break;
  }
  if (!suspect.is_node() || suspect.partial) return "check the switches, uplinks and routes that those paths take";
  if (has_common_cause) {
    return fmt::format("check what those nodes share: a switch, its settings, firmware{}",
                       suspect.defect == Defect::kMissedLimit ? "; and that the flags allow the limit to be met" : "");
  }
  return "take the node out of service, and check its adapter, cable and switch port";
}

Finding finding_for(const Fleet& fleet, std::span<const Suspect* const> group) {
  const Suspect& first = *group.front();
  std::vector<Rank> ranks;
  std::vector<std::string> ports;
  std::set<Rank> partners;
  for (const Suspect* suspect : group) {
    ranks.insert(ranks.end(), suspect->ranks.begin(), suspect->ranks.end());
    ports.insert(ports.end(), suspect->devices.begin(), suspect->devices.end());
    partners.insert(suspect->bad_partners.begin(), suspect->bad_partners.end());
  }
  ranks.insert(ranks.end(), partners.begin(), partners.end());
  std::string message = fmt::format("{}: {}", fleet.names().with_devices(first), reason_and_evidence(first));
  if (first.defect == Defect::kRailDown) {
    message = fmt::format("{} is down on {} of {} ranks: {}", fleet.rails()[first.rail].title(), group.size(),
                          fleet.size(), short_list(group.size(), [&](size_t index) { return group[index]->reason; }));
  } else if (group.size() > 1) {
    message =
        fmt::format("{} fall short alike: {}; the first: {}", counted(group.size(), first.is_node() ? "node" : "link"),
                    fleet.names().list(group), reason_and_evidence(first));
  }
  if (!partners.empty()) {
    message += fmt::format("; only the paths with {} are bad, so the fault may lie between them",
                           fleet.names().list(std::vector(partners.begin(), partners.end())));
  }
  return {std::string(name_of(kDefects, first.defect)), Severity::kError, message, remedy_for(first, group.size() > 1),
          subjects(fleet, ranks, ports)};
}

// The verdict of a pass says how much of the fleet the scan covered.
std::string no_suspect(const Survey& survey) {
  const size_t ranks = survey.fleet.size();
  const size_t paths = survey.fleet.rails().size() * ranks * (ranks - 1);
  const size_t tested = std::ranges::count_if(survey.results.all, [&](const PathResult& result) {
    return result.step == 0 && !survey.results.is_retest(result);
  });
  std::string text = fmt::format("no suspect among {} ranks", ranks);
  if (tested < paths) text += fmt::format(", on the {} of {} paths that were tested", tested, paths);
  if (ranks == 2) text += ", which have only each other to be compared with";
  if (const size_t outliers = survey.verdicts.unstable.size(); outliers > 0)
    text += fmt::format("; {} did not last", counted(outliers, "dip"));
  return text;
}

// A node is to be replaced only if it is bad with all its partners, and its defect has no simpler remedy.
std::string_view action_for(const Suspect& suspect) {
  constexpr std::array kOfTheNodeItself = {Defect::kUnreachable, Defect::kLoss, Defect::kMissedLimit,
                                           Defect::kLowBandwidth, Defect::kHighLatency};
  if (!suspect.is_node()) return "check the link";
  return !suspect.partial && std::ranges::count(kOfTheNodeItself, suspect.defect) > 0 ? "replace" : "check";
}

}  // namespace

std::vector<std::string> subjects(const Fleet& fleet, std::span<const Rank> ranks,
                                  const std::vector<std::string>& ports) {
  std::set<std::string> known;
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && known.insert(name).second) names.push_back(name);
  };
  // A job that failed at start-up has ranks, but no fleet.
  for (const Rank rank : ranks) add(rank < fleet.size() ? fleet.node(rank).host.name : "");
  for (const std::string& port : ports) add(port.substr(0, port.find(':')));
  return names;
}

std::vector<Finding> suspect_findings(const Survey& survey) {
  const std::vector<Suspect> all = merged(survey.verdicts.by_rail, true);
  std::map<std::tuple<Defect, uint8_t, bool, bool>, std::vector<const Suspect*>> groups;
  for (const Suspect& suspect : all) {
    // The failure's own finding names a lost rank.
    if (suspect.defect != Defect::kLostRank)
      groups[{suspect.defect, suspect.rail, !suspect.is_node(), suspect.partial}].push_back(&suspect);
  }
  std::vector<Finding> findings;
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

std::string verdict_line(const Survey& survey, const Judgement& judgement) {
  const Fleet& fleet = survey.fleet;
  if (survey.failure) return fmt::format("no verdict: {}", survey.failure->what());
  const std::span<const Suspect> suspects = survey.verdicts.suspects;
  if (judgement.outcome == Outcome::kPass) return no_suspect(survey);
  if (suspects.empty()) {
    return fmt::format("{}: {}", judgement.outcome == Outcome::kFail ? "check the fabric" : "no verdict",
                       judgement.findings.front().message);
  }
  const Suspect& first = suspects.front();
  if (suspects.size() == 1) {
    return fmt::format("{} {}: {}{}", action_for(first), fleet.names().with_devices(first), reason_and_evidence(first),
                       fleet.size() == 2 && !first.is_node() ? "; a third rank would tell a node from the link" : "");
  }
  if (const size_t nodes = std::ranges::count_if(suspects, &Suspect::is_node); 2 * nodes > fleet.size()) {
    return fmt::format("check the fabric{}: {} of {} nodes fall short; {}: {}",
                       first.defect == Defect::kMissedLimit ? ", the flags or the limits" : "", nodes, fleet.size(),
                       fleet.names()[first.ranks.front()], first.reason);
  }
  std::vector<std::string> parts;
  for (const std::string_view action : {"replace", "check", "check the link"}) {
    std::vector<const Suspect*> some;
    for (const Suspect& suspect : suspects) {
      if (action_for(suspect) == action) some.push_back(&suspect);
    }
    if (some.empty()) continue;
    parts.push_back(fmt::format("{}{} {}", action, some.size() > 1 && !some.front()->is_node() ? "s" : "",
                                fleet.names().list(some)));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace rackgauge::mesh
