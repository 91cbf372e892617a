#pragma once

#include "base/machine.h"
#include "base/observer.h"
#include "bench/remote/remote.h"
#include "result/bench/result.h"

namespace rackgauge {

// What a caller can change about a run, besides how its server is reached. The drop-in commands derive from it.
class RunHooks : public Connector {
 public:
  using RunOneStep = std::function<const StepResult&(const StepRequest&)>;

  // Called for each step of the plan. It may change the request, and run it again with StepRole::kRepeat, which has no
  // warm-up and replaces the step before.
  virtual const StepResult& run_step(StepRequest request, const RunOneStep& run) { return run(request); }
  // If not, an automatic sweep runs its steps whole and one after another, each through run_step().
  virtual bool sweeps_in_turns() const { return true; }
};

// Carries out the plan, and analyses the result. The observer hears result_grew() once the ends are connected, and
// after each step. A failure or an interruption does not throw: it is in the result, beside the steps that had
// finished. Without hooks, a timeout is followed by a search for an MTU black hole.
void run_bench(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer);
void run_bench(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer, RunHooks& hooks);

// The plan as a result keeps it.
PlanRecord record_plan(const Plan& plan);

}  // namespace rackgauge
