// A counter, as perf_event_open takes it.
#pragma once

#include <linux/perf_event.h>

#include "cpu/count/plan.h"

namespace rackgauge::cpu {

// Such an event would give a false 0 in user mode.
bool happens_only_in_kernel(const Encoding& encoding);

// A leader starts disabled.
perf_event_attr make_attributes(const CountingPlan::Counter& counter, bool leads);

}  // namespace rackgauge::cpu
