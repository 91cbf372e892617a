// Holds the steps of a path to the limits of --require.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "result/bench/requirement.h"

namespace rackgauge::mesh {

// The steps of one size on one path.
struct PathSteps {
  std::vector<StepResult> loads;
  std::vector<std::optional<StepResult>> probes;  // One for each load. Its latency stands in for the load's.
};

struct LimitCheck {
  std::string missed;             // The first limit that the step misses, in words; empty if there is none.
  bool loss_is_unproven = false;  // Its packets were too few for a limit on loss, or were not counted.
};

// One check for each step. Of an automatic sweep only the answer is judged, as in bench.
std::vector<LimitCheck> check_limits(std::span<const Requirement> limits, const PathSteps& steps,
                                     bool is_automatic_sweep);

}  // namespace rackgauge::mesh
