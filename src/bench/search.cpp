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

// Of an automatic sweep.
constexpr double kOverload = 1.2;
constexpr std::array kSharesOfPeak = {0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9};
constexpr double kKneeResolution = 1.03;

// Of a search for an SLO.
constexpr double kSloResolution = 1.03;
constexpr double kAbovePeak = 1.05;
constexpr double kClimb = 1.5;
// Below this many operations in a step, a lower rate would say nothing new about a percentile.
constexpr double kFewestSamples = 100;
// A rate found by short steps can fail a long one. Each retry takes this share of the rate before.
constexpr std::array kBackOff = {1.0, 0.95, 0.85, 0.6, 0.25, 0.1};

// To three significant digits and within the limits, so that a chosen rate is one that a user could type.
double tidy_rate(double rate) {
  return parse_rate(fmt::format("{:.3g}", std::clamp(rate, limits::kMinRate, limits::kMaxRate)));
}

// What one thread carried, leaving out the stalls of a step that was disturbed.
double rate_per_thread(const StepResult& step) {
  const double stalled = step.was_disturbed() ? to_seconds(step.stall_times().total) / to_seconds(step.window) : 0;
  return step.ops_per_s / step.threads / (1 - std::min(stalled, kMostStalledShare));
}

// The lowest rate that a search should try, given its unpaced step. A step lasts a whole number of bursts, and so ever
// longer as the rate falls. Throws if the link needs many times a step's length for one burst.
double lowest_rate_for_bursts(const StepResult& peak) {
  if (peak.arrival.burst == 1) return 0;
  const double one_per_step = static_cast<double>(peak.arrival.burst) / to_seconds(peak.window);
  if (one_per_step > kMostStepsPerBurst * rate_per_thread(peak)) {
    throw Error(fmt::format("the link carries {} ops/s for each thread, too few to search with --arrival {}",
                            format_rate(rate_per_thread(peak)), peak.arrival.to_string()),
                "use a smaller burst, or a longer --sweep-duration");
  }
  return tidy_rate(std::min(one_per_step / 2, rate_per_thread(peak) / 4));
}

bool shows_capacity(const StepResult& step) { return !step.is_paced() || !step.kept_up(); }

// The next rate worth a step, if there is one.
std::optional<double> rate_to_refine(const std::vector<StepResult>& steps) {
  const Bend bend = find_bend(steps);
  const auto rate_at = [&](size_t index) { return steps[index].offered_rate; };
  // A disturbed step is run again, since the disturbance may have passed.
  if (bend.first_doubtful && !(bend.last_flat && bend.first_bent)) return rate_at(*bend.first_doubtful);
  if (!bend.last_flat) return bend.first_bent ? std::optional(rate_at(*bend.first_bent) / 4) : std::nullopt;
  const double flat = rate_at(*bend.last_flat);
  // The link has become faster since its peak was measured.
  if (!bend.first_bent) return flat * 1.5;
  const double bent = rate_at(*bend.first_bent);
  return bent > flat * kKneeResolution ? std::optional((flat + bent) / 2) : std::nullopt;
}

// Returns operations per second and thread, as the step reports them.
double measure_peak_for_shares(const Plan& plan, uint64_t size, const StepRunner& run_step) {
  const StepResult step = run_step(StepRole::kPeak, std::nullopt);
  if (!(step.ops_per_s > 0))
    throw Error("the unpaced step carried nothing, so there is no peak to share", "use a longer --sweep-duration");
  const double peak = step.ops_per_s / step.threads;
  check_slowest_rate(plan, std::ranges::min(plan.rates_per_thread(size, peak)));
  return peak;
}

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

void sweep_automatically(const StepRunner& run) {
  std::vector<StepResult> steps = {run(StepRole::kPeak, std::nullopt)};
  const double peak = rate_per_thread(steps.front());
  const double lowest = lowest_rate_for_bursts(steps.front());
  const auto times_tried = [&](double rate) {
    return std::ranges::count(steps, rate, [](const StepResult& step) { return step.request.rate; });
  };

  // Keeping a schedule costs more per operation than not, so on the fastest links less can be paced than the peak. An
  // overload shows how much, unless by chance too few Poisson arrivals fell due to make it one.
  steps.push_back(run(StepRole::kSweep, tidy_rate(peak * kOverload)));
  const double paced_peak = std::max(rate_per_thread(steps.back()), steps.back().kept_up() ? peak : 0);
  for (const double share : kSharesOfPeak) {
    const double rate = tidy_rate(std::max(paced_peak * share, lowest));
    if (times_tried(rate) == 0) steps.push_back(run(StepRole::kSweep, rate));
  }

  // A rate comes up again if its step was neither flat nor surely bent. It gets a second try.
  while (steps.size() < kMaxAutoSweepSteps) {
    const std::optional<double> wanted = rate_to_refine(steps);
    const double rate = tidy_rate(std::max(wanted.value_or(0), lowest));
    if (!wanted || times_tried(rate) > 1) return;
    steps.push_back(run(StepRole::kRefine, rate));
  }
}

bool search_for_slo(const Requirement& limit, const StepRunner& run) {
  const auto holds = [&](StepRole role, double rate) {
    const StepResult step = run(role, rate);
    if (limit.met_by(step)) return true;
    // A passing stall says nothing about the rate, so that gets a second try.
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

Curve measure_curve(const Plan& plan, const std::vector<StepResult>& steps, uint64_t size, const StepRunner& run_step) {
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
