#include "mesh/job/limits.h"

#include "result/bench/knee.h"

namespace rackgauge::mesh {

std::vector<LimitCheck> check_limits(std::span<const Requirement> limits, const PathSteps& steps,
                                     bool is_automatic_sweep) {
  std::vector<LimitCheck> checks(steps.loads.size());
  for (const Requirement& limit : limits) {
    const size_t first = is_automatic_sweep ? answer_of_sweep(steps.loads, limit.quantity()).step : 0;
    const size_t end = is_automatic_sweep ? first + 1 : checks.size();
    for (size_t index = first; index < end; ++index) {
      const std::optional<StepResult>& probe = steps.probes[index];
      const StepResult& step = limit.needs_latency() && probe ? *probe : steps.loads[index];
      if (limit.met_by(step)) continue;
      // A stalled warm-up is the path's own fault, and a retest settles it. Too few packets are not.
      if (!limit.missed_by(step) && step.stall_times().in_warmup == 0) {
        checks[index].loss_is_unproven = true;
      } else if (checks[index].missed.empty()) {
        checks[index].missed = "misses " + limit.text();
      }
    }
  }
  return checks;
}

}  // namespace rackgauge::mesh
