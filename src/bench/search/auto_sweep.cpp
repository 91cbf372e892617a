#include "bench/search/auto_sweep.h"

#include <algorithm>
#include <array>
#include <vector>

#include "result/bench/knee.h"

namespace rackgauge {
namespace {

constexpr double kOverload = 1.2;
constexpr std::array kSharesOfPeak = {0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9};
constexpr double kKneeResolution = 1.03;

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

}  // namespace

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

}  // namespace rackgauge
