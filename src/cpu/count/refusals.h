#pragma once

#include "cpu/count/kernel.h"
#include "cpu/events/event.h"

namespace rackgauge::cpu {

// What may hold the PMU's counters, as far as this user can see: "perf (pid 7), the NMI watchdog (...)". Empty if
// nothing was found. It reads every process's descriptors, so call it only once counters have proved short.
std::string counter_holders(const SystemFiles& files);

// An errno of perf_event_open, in words. `descriptors` is how many the whole plan needs.
Obstacle explain_refusal(int error, AttachPoint place, bool user_mode, size_t descriptors, const SystemFiles& files);

// kernel.perf_event_paranoid; nothing if the kernel has no perf events.
std::optional<int> paranoia_level(const SystemFiles& files);
// Linux's own highest level. Above it, Debian's and Ubuntu's kernels refuse all who lack CAP_SYS_ADMIN.
inline constexpr int kHighestUpstreamParanoia = 2;
// CAP_PERFMON or CAP_SYS_ADMIN, which lift the restrictions up to that level. Those of a user namespace do not count.
bool has_perf_capability(const SystemFiles& files);
// The level that holds for this process, given its capabilities: -1 if nothing is restricted.
std::optional<int> effective_paranoia(const SystemFiles& files);
// What gets this process the rights of level `needed`, on every kernel.
std::string paranoia_remedy(int needed, const SystemFiles& files);

}  // namespace rackgauge::cpu
