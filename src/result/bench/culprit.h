// Who kept a worker from its CPU. docs/reference/culprits.md has the rules.
#pragma once

#include "base/names.h"
#include "base/time.h"
#include "result/bench/run_end.h"
#include "result/judgement.h"

namespace rackgauge {

enum class CulpritKind { kProcess, kQuota, kInterrupt, kHypervisor };

inline constexpr auto kCulpritKinds = std::to_array<Named<CulpritKind>>({{"process", CulpritKind::kProcess},
                                                                         {"quota", CulpritKind::kQuota},
                                                                         {"interrupt", CulpritKind::kInterrupt},
                                                                         {"hypervisor", CulpritKind::kHypervisor}});
constexpr const auto& names_of(CulpritKind) { return kCulpritKinds; }

// Which of the run's own two processes a culprit is, as seen from the end that waited.
enum class OwnProcess { kThisEnd, kOtherEnd };

inline constexpr auto kOwnProcesses =
    std::to_array<Named<OwnProcess>>({{"this-end", OwnProcess::kThisEnd}, {"other-end", OwnProcess::kOtherEnd}});
constexpr const auto& names_of(OwnProcess) { return kOwnProcesses; }

struct Culprit {
  bool is_same_as(const Culprit& other) const {
    return end == other.end && kind == other.kind && own == other.own &&
           (own || (name == other.name && pid == other.pid));
  }

  RunEnd end = RunEnd::kClient;  // Whose worker waited.
  CulpritKind kind = CulpritKind::kProcess;
  std::string name;  // Of the process, the cgroup or the interrupt. Empty if it is not known.
  std::optional<int> pid;
  double share = 0;  // Of the tail; in an end's health, of the workers' time.
  std::vector<unsigned> cpus;
  Nanos time = 0;          // That it kept workers waiting, summed over them.
  uint64_t processes = 0;  // Set if it is a series of short processes. `pid` is then the one that started them.
  std::optional<OwnProcess> own;
  std::string reason;  // Why there is no name, and what would give one.
  RACKGAUGE_FIELDS(end, kind, or_null(name), pid, share, cpus, if_set(keyed("time_ns", time)), if_set(processes),
                   if_set(own), if_set(reason))
};

// "`backup` (pid 4121)", "the CPU quota of cgroup `/batch`", "another process".
std::string culprit_name(const Culprit& culprit);
// "`backup` (pid 4121) ran on the server's CPU 3". `place` stands for "the server".
std::string describe_culprit(const Culprit& culprit, std::string_view place);
std::string describe_culprit(const Culprit& culprit);
// What to change, and for a culprit without a name, how to learn it.
std::string culprit_remedy(const Culprit& culprit);

// Adds the culprit, if there is one, to a `busy-host` or `throttled` finding.
void name_in_finding(const std::optional<Culprit>& culprit, Finding& finding);

}  // namespace rackgauge
