#include "cpu/count/attributes.h"

namespace rackgauge::cpu {

bool happens_only_in_kernel(const Encoding& encoding) {
  const uint64_t code = encoding.config[0];
  return encoding.type == PERF_TYPE_TRACEPOINT ||
         (encoding.type == PERF_TYPE_SOFTWARE &&
          (code == PERF_COUNT_SW_CONTEXT_SWITCHES || code == PERF_COUNT_SW_CPU_MIGRATIONS ||
           code == PERF_COUNT_SW_CGROUP_SWITCHES));
}

perf_event_attr make_attributes(const CountingPlan::Counter& counter, bool leads) {
  const Modifiers& modifiers = counter.modifiers;
  const auto flag = [](bool set) { return set ? 1U : 0U; };
  perf_event_attr attributes{};
  attributes.type = *counter.encoding.type;
  attributes.config = counter.encoding.config[0];
  attributes.config1 = counter.encoding.config[1];
  attributes.config2 = counter.encoding.config[2];
  attributes.exclude_user = flag(modifiers.chooses_privilege() && !modifiers.user);
  attributes.exclude_kernel = flag(modifiers.chooses_privilege() && !modifiers.kernel);
  attributes.exclude_hv = flag(modifiers.chooses_privilege() && !modifiers.hypervisor);
  attributes.exclude_guest = flag(modifiers.host && !modifiers.guest);
  attributes.exclude_host = flag(modifiers.guest && !modifiers.host);
  attributes.exclude_idle = flag(modifiers.not_idle);
  attributes.disabled = flag(leads);
  attributes.pinned = flag(leads && modifiers.pinned);
  attributes.exclusive = flag(leads && modifiers.exclusive);
  return attributes;
}

}  // namespace rackgauge::cpu
