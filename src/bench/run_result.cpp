#include "bench/run_result.h"

#include <algorithm>

namespace rackgauge {

std::vector<Miss> RunResult::misses() const {
  std::vector<Miss> found;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const Requirement& requirement : plan.requirements) {
      if (!requirement.met_by(steps[step])) found.push_back({step, &requirement});
    }
  }
  return found;
}

bool RunResult::missed_a_limit() const {
  return !misses().empty() || (plan.slo && std::ranges::any_of(curves, [](const Curve& curve) { return !curve.slo; }));
}

}  // namespace rackgauge
