#include "bench/search.h"

#include "bench/complete_plan.h"
#include "bench/limits.h"
#include "result/bench/knee.h"

namespace rackgauge {
namespace {

constexpr double kMostStalledShare = 0.9;
constexpr double kMostStepsPerBurst = 10;
// Above this load a short stall, or the sender's probing for bandwidth, is enough to fill a queue.
constexpr double kNearCapacity = 0.85;

// These apply to a search for an SLO.
constexpr double kSloResolution = 1.03;
constexpr double kAbovePeak = 1.05;
constexpr double kClimb = 1.5;
// Below this many operations in a step, a lower rate would say nothing new about a percentile.
constexpr double kFewestSamples = 100;
// A rate found by short steps can fail a long one. Each retry takes this share of the rate before.
constexpr std::array kBackOff = {1.0, 0.95, 0.85, 0.6, 0.25, 0.1};

bool shows_capacity(const StepResult& step) { return !step.is_paced() || !step.kept_up(); }

// Returns operations per second and thread, as the step reports them.
double measure_peak_for_shares(const Plan& plan, uint64_t size, const StepRunner& run_step) {
  const StepResult step = run_step(StepRole::kPeak, std::nullopt);
  if (!(step.ops_per_s > 0))
    throw Error("the unpaced step carried nothing, so there is no peak to take a percentage of",
                "use a longer --sweep-duration");
  const double peak = step.ops_per_s / step.threads;
  check_slowest_rate(plan, std::ranges::min(plan.rates_per_thread(size, peak)));
  return peak;
}

void find_knee(std::span<const StepResult> all_steps, bool user_chose_rates, Curve& curve) {
  const std::span<const StepResult> steps = all_steps.subspan(curve.first_step);
  const Bend bend = find_bend(steps);
  if (const std::optional<size_t> knee = bend.knee()) {
    curve.knee = CurveMarker::at(all_steps, curve.first_step + *knee);
    const KneeBounds bounds = bound_knee(steps, *knee);
    curve.knee->ops_per_s_low = bounds.low;
    curve.knee->ops_per_s_high = bounds.high;
  } else if (bend.first_doubtful) {
    const StepResult& doubtful = steps[*bend.first_doubtful];
    curve.knee_is_obscured = true;
    curve.knee_reason =
        fmt::format("latency rises steeply in step {}, but {} during that step, so the link may carry more",
                    curve.first_step + *bend.first_doubtful + 1,
                    doubtful.has(Flag::kThrottled)  ? "an end was throttled"
                    : doubtful.has(Flag::kBusyHost) ? "a host was too busy"
                                                    : "there was a stall");
  } else if (bend.first_bent) {
    curve.knee_reason = "the link kept up with none of the rates";
    if (user_chose_rates) curve.knee_reason += ", so sweep lower rates";
  } else {
    curve.knee_reason = "the response time had not risen steeply by the highest rate";
    if (user_chose_rates) curve.knee_reason += ", so sweep higher rates";
  }
}

}  // namespace

double tidy_rate(double rate) {
  return parse_rate(fmt::format("{:.3g}", std::clamp(rate, limits::kMinRate, limits::kMaxRate)));
}

double rate_per_thread(const StepResult& step) {
  const double stalled = step.was_disturbed() ? to_seconds(step.stall_times().total) / to_seconds(step.window) : 0;
  return step.ops_per_s / step.threads / (1 - std::min(stalled, kMostStalledShare));
}

double lowest_rate_for_bursts(const StepResult& peak) {
  if (peak.arrival.burst == 1) return 0;
  const double one_per_step = static_cast<double>(peak.arrival.burst) / to_seconds(peak.window);
  if (one_per_step > kMostStepsPerBurst * rate_per_thread(peak)) {
    throw Error(fmt::format("the link carries {} ops/s for each thread, too few to search with --arrival {}",
                            format_rate(rate_per_thread(peak)), peak.arrival.to_string()),
                "use a smaller burst, or a longer " + flag("--sweep-duration"));
  }
  return tidy_rate(std::min(one_per_step / 2, rate_per_thread(peak) / 4));
}

void mark_if_overfilled(StepResult& step, std::span<const StepResult> earlier) {
  bool capacity_is_known = shows_capacity(step);
  double most_carried = step.ops_per_s;
  for (const StepResult& other : earlier) {
    if (other.request.size != step.request.size) continue;
    capacity_is_known |= shows_capacity(other);
    most_carried = std::max(most_carried, other.ops_per_s);
  }
  step.overfilled =
      !step.is_paced() || (capacity_is_known && step.offered_rate * step.threads > kNearCapacity * most_carried);
  if (step.overfilled) std::erase(step.flags, Flag::kLossy);
}

bool search_for_slo(const Requirement& limit, const StepRunner& run) {
  const auto holds = [&](StepRole role, double rate) {
    const StepResult step = run(role, rate);
    if (limit.met_by(step)) return true;
    // A passing stall says nothing about the rate, so the rate gets a second try.
    const Stalls stalls = step.stall_times();
    const bool stalled = stalls.in_warmup > 0 || (stalls.total > 0 && step.was_disturbed());
    return stalled && limit.met_by(run(role, rate));
  };

  const StepResult peak = run(StepRole::kPeak, std::nullopt);
  const double fewest = kFewestSamples / to_seconds(peak.window) / peak.threads;
  const double lowest = std::max(tidy_rate(std::min(fewest, rate_per_thread(peak) / 16)), lowest_rate_for_bursts(peak));

  const double above_peak = tidy_rate(rate_per_thread(peak) * kAbovePeak);
  std::optional<double> failed;
  double passes = tidy_rate(above_peak / 2);
  while (!holds(StepRole::kProbe, passes)) {
    if (passes <= lowest) return false;
    failed = passes;
    passes = std::max(tidy_rate(passes / 8), lowest);
  }
  // The peak comes from one step, which a stall may have slowed. Only a rate that has failed is an upper bound.
  double fails = failed.value_or(above_peak);
  while (!failed && passes < limits::kMaxRate && holds(StepRole::kProbe, fails))
    passes = std::exchange(fails, tidy_rate(fails * kClimb));
  while (fails > passes * kSloResolution) {
    const double middle = tidy_rate(std::sqrt(passes * fails));
    if (middle <= passes) break;
    (holds(StepRole::kProbe, middle) ? passes : fails) = middle;
  }
  for (const double share : kBackOff) {
    passes = std::max(tidy_rate(passes * share), lowest);
    if (holds(StepRole::kConfirm, passes)) return true;
    if (passes <= lowest) break;
  }
  return false;
}

Curve measure_curve(const Plan& plan, const std::vector<StepResult>& steps, uint64_t size, const StepRunner& run_step,
                    const std::function<void()>& sweep) {
  Curve curve{.size = size, .first_step = steps.size()};
  const double peak = plan.rates_follow_peak() ? measure_peak_for_shares(plan, size, run_step) : 0;
  switch (plan.procedure) {
    case Procedure::kSingle:
      run_step(StepRole::kSingle, plan.single_rate(size, peak));
      break;
    case Procedure::kSweep:
      for (const double rate : plan.rates_per_thread(size, peak)) run_step(StepRole::kSweep, rate);
      break;
    case Procedure::kAutoSweep:
      sweep();
      break;
    case Procedure::kSloSearch:
      curve.slo = search_for_slo(*plan.slo, run_step) ? SloResult{CurveMarker::at(steps, steps.size() - 1), plan.slo}
                                                      : SloResult{{}, plan.slo, "no rate met the limit"};
      break;
  }
  curve.step_count = steps.size() - curve.first_step;
  if (plan.procedure == Procedure::kSweep || plan.procedure == Procedure::kAutoSweep) {
    find_knee(steps, plan.procedure == Procedure::kSweep, curve);
  } else {
    curve.knee_reason = "only a sweep looks for a knee";
  }
  return curve;
}

}  // namespace rackgauge
