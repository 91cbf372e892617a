// Which steps of a path answer for a --require.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "bench/requirement.h"

namespace rackgauge::mesh {

struct MeasuredStep {
  StepResult load;
  std::optional<StepResult> probe;  // Its latency stands in for the load's.
};

// For each step of one size, the first limit that it misses, in words; empty if there is none. Of an automatic sweep
// only the answer is judged: bandwidth and rate at its peak, and the rest at its knee.
std::vector<std::string> missed_limits(std::span<const Requirement> limits, std::span<const MeasuredStep> steps,
                                       bool is_automatic_sweep);

}  // namespace rackgauge::mesh
