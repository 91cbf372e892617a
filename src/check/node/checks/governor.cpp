// Whether the CPUs are set to run at full speed.
#include <fmt/format.h>

#include <set>

#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

// Under intel_pstate and amd-pstate-epp, `powersave` leaves the choice to the CPU, which follows the preference.
bool favours_speed(const GovernorGroup& group) {
  return group.governor == "performance" || (group.governor == "powersave" && group.preference == "performance");
}

std::string governor_name(const GovernorGroup& group) {
  return group.preference.empty() ? group.governor
                                  : fmt::format("{} (preferring {})", group.governor, group.preference);
}

std::set<std::string> governor_names(const HostState& host) {
  std::set<std::string> names;
  for (const GovernorGroup& group : host.governors) names.insert(governor_name(group));
  return names;
}

}  // namespace

void check_governor(Findings& out) {
  const std::vector<GovernorGroup>& groups = out.node.host.governors;
  if (groups.empty()) return out.absent("no cpufreq driver is loaded");
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const GovernorGroup& group : groups)
    parts.push_back(fmt::format("{} on CPUs {}", governor_name(group), group.cpus));
  const std::string text = fmt::format("the governor is {}", fmt::join(parts, ", and "));
  if (out.node.is_cluster_node() && (groups.size() > 1 || !favours_speed(groups.front())))
    return out.warning("governor", out.host(), text,
                       "run 'cpupower frequency-set -g performance', now and at each boot");
  const std::set<std::string> expected =
      out.baseline == nullptr ? std::set<std::string>() : governor_names(out.baseline->host);
  if (!expected.empty() && expected != governor_names(out.node.host)) {
    out.warning("governor", out.host(), fmt::format("{}; the baseline has {}", text, fmt::join(expected, " and ")),
                "set the governor with 'cpupower frequency-set -g', now and at each boot");
  }
}

}  // namespace rackgauge::node
