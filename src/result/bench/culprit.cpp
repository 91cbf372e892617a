#include "result/bench/culprit.h"

#include <fmt/format.h>

#include "base/topology.h"

namespace rackgauge {
namespace {

std::string process_words(const Culprit& culprit) {
  // If there is a reason, no record shows who ran, and rackgauge's own process is only known to share the CPU.
  if (culprit.own) {
    return fmt::format("{}{}",
                       culprit.own == OwnProcess::kThisEnd ? "rackgauge's other threads" : "the run's other end",
                       culprit.reason.empty() ? "" : " or another process");
  }
  std::string name = culprit.name.empty() ? "another process" : fmt::format("`{}`", culprit.name);
  if (!culprit.pid) return name;
  if (culprit.processes == 0) return fmt::format("{} (pid {})", name, *culprit.pid);
  return fmt::format("{} ({} short processes of pid {})", name, culprit.processes, *culprit.pid);
}

std::string_view change_for(const Culprit& culprit) {
  switch (culprit.kind) {
    case CulpritKind::kQuota:
      return "raise that quota (cpu.max, or the container's CPU limit)";
    case CulpritKind::kInterrupt:
      return "steer the interrupt or its source to another CPU, or move the worker";
    case CulpritKind::kHypervisor:
      return "give the virtual machine dedicated CPUs";
    case CulpritKind::kProcess:
      break;
  }
  return culprit.own ? "give each worker a CPU of its own, and leave one spare"
                     : "stop that process, or move it or the worker to another CPU";
}

}  // namespace

std::string culprit_name(const Culprit& culprit) {
  switch (culprit.kind) {
    case CulpritKind::kQuota:
      return culprit.name.empty() ? "a cgroup's CPU quota" : fmt::format("the CPU quota of cgroup `{}`", culprit.name);
    case CulpritKind::kInterrupt:
      return culprit.name.empty() ? "an interrupt's thread" : fmt::format("interrupt `{}`", culprit.name);
    case CulpritKind::kHypervisor:
      return "the hypervisor";
    case CulpritKind::kProcess:
      break;
  }
  return process_words(culprit);
}

std::string describe_culprit(const Culprit& culprit, std::string_view place) {
  if (culprit.kind == CulpritKind::kQuota) return fmt::format("{} throttled {}", culprit_name(culprit), place);
  return fmt::format(
      "{} {} {}'s CPU{}{}{}", culprit_name(culprit), culprit.kind == CulpritKind::kProcess ? "ran on" : "took", place,
      culprit.cpus.size() > 1 ? "s" : "", culprit.cpus.empty() ? "" : " ", format_cpu_list(culprit.cpus));
}

std::string describe_culprit(const Culprit& culprit) {
  return describe_culprit(culprit, fmt::format("the {}", name_of(kRunEnds, culprit.end)));
}

std::string culprit_remedy(const Culprit& culprit) {
  if (culprit.reason.empty()) return std::string(change_for(culprit));
  return fmt::format("{} ({})", change_for(culprit), culprit.reason);
}

void name_in_finding(const std::optional<Culprit>& culprit, Finding& finding) {
  if (!culprit) return;
  if (culprit->kind != CulpritKind::kQuota) {
    finding.message += "; " + describe_culprit(*culprit);
  } else if (!culprit->name.empty()) {
    finding.message += fmt::format("; the cgroup is `{}`", culprit->name);
  }
  if (culprit->kind == CulpritKind::kHypervisor) finding.remedy = culprit_remedy(*culprit);
  if (!culprit->reason.empty()) finding.remedy += fmt::format(" ({})", culprit->reason);
}

}  // namespace rackgauge
