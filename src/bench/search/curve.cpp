#include "bench/search/curve.h"

#include "bench/search/auto_sweep.h"
#include "bench/search/slo_search.h"

namespace rackgauge {
namespace {

void find_knee(const RunResult& run, Curve& curve) {
  if (run.plan.procedure == Procedure::kSingle || run.plan.procedure == Procedure::kSloSearch) {
    curve.no_knee_reason = "only a sweep looks for one";
    return;
  }
  const std::span<const StepResult> steps = run.steps_of(curve);
  const Bend bend = find_bend(steps);
  if (bend.knee()) {
    curve.knee = curve.first_step + *bend.knee();
  } else if (bend.first_doubtful) {
    const StepResult& doubtful = steps[*bend.first_doubtful];
    curve.knee_is_obscured = true;
    curve.no_knee_reason = fmt::format("the curve bends in step {}, but {} then, so the link may carry more",
                                       curve.first_step + *bend.first_doubtful + 1,
                                       doubtful.has(Flag::kThrottled)  ? "an end was throttled"
                                       : doubtful.has(Flag::kBusyHost) ? "a host was too busy"
                                                                       : "there was a stall");
  } else if (bend.first_bent) {
    curve.no_knee_reason = "no rate was kept up, so sweep lower rates";
  } else {
    curve.no_knee_reason = "the response time had not turned up by the highest rate, so sweep higher rates";
  }
}

}  // namespace

Curve measure_curve(const RunResult& run, uint64_t size, const StepRunner& run_step) {
  const Plan& plan = run.plan;
  Curve curve{.size = size, .first_step = run.steps.size()};
  switch (plan.procedure) {
    case Procedure::kSingle:
      run_step(StepRole::kSingle, plan.single_rate(size));
      for (uint64_t done = 1; done < plan.repeats; ++done) run_step(StepRole::kRepeat, plan.single_rate(size));
      break;
    case Procedure::kSweep:
      for (const double rate : plan.rates) run_step(StepRole::kSweep, rate);
      break;
    case Procedure::kAutoSweep:
      sweep_automatically(run_step);
      break;
    case Procedure::kSloSearch:
      if (search_for_slo(*plan.slo, run_step)) curve.slo = run.steps.size() - 1;
      break;
  }
  curve.step_count = run.steps.size() - curve.first_step;
  find_knee(run, curve);
  return curve;
}

}  // namespace rackgauge
