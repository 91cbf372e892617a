// One step from close up.
#pragma once

#include <span>

#include "view/html/bench/shown_run.h"

namespace rackgauge::html {

// Latency over time with the stalls, the counters beneath it, and their totals beside it.
Html step_view(const ShownStep& step, const ShownRun& run, bool with_verdict);

// The p99 of the step that each verdict is about.
Plot latency_over_time(std::span<const ShownRun> runs);

}  // namespace rackgauge::html
