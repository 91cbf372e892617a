#include "result/bench/analysis.h"

namespace rackgauge {

void explain_latency_test(BenchResult& run) {
  const PlanRecord& plan = run.plan;
  const bool has_host = run.peer && !run.peer->own_process;
  if (!has_host || !plan.is_single() || plan.depth != 1 || plan.bw_only || run.steps.empty() ||
      std::ranges::any_of(run.steps, &StepResult::is_paced))
    return;
  Explanation& explanation = run.explanations.emplace_back(Explanation{"latency test"});
  for (size_t index = 0; index < run.steps.size(); ++index) explanation.steps.push_back(index);
  explanation.text =
      "each operation waited for the one before, so this bandwidth is not the link's capacity. 'rackgauge link HOST' "
      "measures the capacity, and checks whether the link is healthy.";
}

}  // namespace rackgauge
