// What went wrong in a run, whether or not it had a limit to meet.
#pragma once

#include <span>

#include "bench/run_result.h"

namespace rackgauge {

// Adds a finding for each cause: loss, a busy host, a CPU quota, a stall, or too much load. `answers` are the steps
// that the run's conclusions rest on.
void add_causes(Judgement& judgement, const RunResult& run, std::span<const size_t> answers);

// The names of the hosts at both ends, each once.
std::vector<std::string> hosts_of(const RunResult& run);

}  // namespace rackgauge
