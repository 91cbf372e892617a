#pragma once

#include <span>

#include "view/html/bench/run.h"

namespace rackgauge::html {

// A statistic such as "p99.5": as it was saved, or else from the step's histogram.
std::optional<double> response_at(const SavedStep& step, const std::string& statistic);

// Response, service and lag.
Plot percentiles_of(const SavedStep& step, const SavedRun& run);
// Of one run, steps from light load to heavy; of several, the step that each verdict is about.
Plot percentiles_across(std::span<const SavedRun> runs);

}  // namespace rackgauge::html
