// Charts across the steps of one or more runs.
#pragma once

#include <span>

#include "view/html/bench/shown_run.h"

namespace rackgauge::html {

// Response time against bandwidth, with each knee and limit.
Plot latency_by_bandwidth(std::span<const ShownRun> runs);
// Of the steps that took no timestamps.
Plot rate_by_offer(std::span<const ShownRun> runs);
// These two are of the runs with several sizes.
Plot bandwidth_by_size(std::span<const ShownRun> runs);
Plot latency_by_size(std::span<const ShownRun> runs);

}  // namespace rackgauge::html
