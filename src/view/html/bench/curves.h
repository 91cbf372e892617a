// Charts across the steps of one or more runs.
#pragma once

#include <span>

#include "view/html/bench/run.h"

namespace rackgauge::html {

// Response time against bandwidth, with each knee and limit.
Plot latency_by_bandwidth(std::span<const SavedRun> runs);
// Of the steps that took no timestamps.
Plot rate_by_offer(std::span<const SavedRun> runs);
// These two are of the runs with several sizes.
Plot bandwidth_by_size(std::span<const SavedRun> runs);
Plot latency_by_size(std::span<const SavedRun> runs);

// Of all the runs, each once.
std::vector<Rule> limit_rules(std::span<const SavedRun> runs);

}  // namespace rackgauge::html
