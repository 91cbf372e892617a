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
// CAP_PERFMON or CAP_SYS_ADMIN, which lift that restriction.
bool has_perf_capability(const SystemFiles& files);

}  // namespace rackgauge::cpu
