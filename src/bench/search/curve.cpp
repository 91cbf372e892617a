#include "bench/search/curve.h"

#include "bench/search/auto_sweep.h"
#include "bench/search/slo_search.h"
#include "result/bench/knee.h"

namespace rackgauge {
namespace {

void find_knee(std::span<const StepResult> all_steps, Curve& curve) {
  const std::span<const StepResult> steps = all_steps.subspan(curve.first_step);
  const Bend bend = find_bend(steps);
  if (const std::optional<size_t> knee = bend.knee()) {
    curve.knee = CurveMarker::at(all_steps, curve.first_step + *knee);
  } else if (bend.first_doubtful) {
    const StepResult& doubtful = steps[*bend.first_doubtful];
    curve.knee_is_obscured = true;
    curve.knee_reason = fmt::format("the curve bends in step {}, but {} then, so the link may carry more",
                                    curve.first_step + *bend.first_doubtful + 1,
                                    doubtful.has(Flag::kThrottled)  ? "an end was throttled"
                                    : doubtful.has(Flag::kBusyHost) ? "a host was too busy"
                                                                    : "there was a stall");
  } else if (bend.first_bent) {
    curve.knee_reason = "no rate was kept up, so sweep lower rates";
  } else {
    curve.knee_reason = "the response time had not turned up by the highest rate, so sweep higher rates";
  }
}

}  // namespace

Curve measure_curve(const Plan& plan, const std::vector<StepResult>& steps, uint64_t size, const StepRunner& run_step) {
  Curve curve{.size = size, .first_step = steps.size()};
  switch (plan.procedure) {
    case Procedure::kSingle:
      run_step(StepRole::kSingle, plan.single_rate());
      break;
    case Procedure::kSweep:
      for (const double rate : plan.rates) run_step(StepRole::kSweep, rate);
      break;
    case Procedure::kAutoSweep:
      sweep_automatically(run_step);
      break;
    case Procedure::kSloSearch:
      curve.slo = search_for_slo(*plan.slo, run_step) ? SloResult{CurveMarker::at(steps, steps.size() - 1), plan.slo}
                                                      : SloResult{{}, plan.slo, "no rate kept the limit"};
      break;
  }
  curve.step_count = steps.size() - curve.first_step;
  if (plan.procedure == Procedure::kSweep || plan.procedure == Procedure::kAutoSweep) {
    find_knee(steps, curve);
  } else {
    curve.knee_reason = "only a sweep looks for one";
  }
  return curve;
}

}  // namespace rackgauge
