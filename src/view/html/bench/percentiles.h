#pragma once

#include <span>

#include "view/html/bench/shown_run.h"

namespace rackgauge::html {

// Response, service and lag.
Plot step_percentiles(const ShownStep& step, const ShownRun& run);
// Of one run, steps from light load to heavy; of several, the step that each verdict is about.
Plot percentiles_across(std::span<const ShownRun> runs);

}  // namespace rackgauge::html
