#include "bench/search/auto_sweep.h"

#include <array>
#include <vector>

#include "bench/search/knee.h"

namespace rackgauge {
namespace {

constexpr double kOverload = 1.2;
constexpr std::array kLadder = {0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9};
constexpr double kKneeResolution = 1.03;

// The next rate worth a step, if there is one.
std::optional<double> rate_to_refine(const std::vector<StepResult>& steps) {
  const Bend bend = find_bend(steps);
  const auto rate_at = [&](size_t index) { return *steps[index].request.rate; };
  if (!bend.last_flat) return bend.first_bent ? std::optional(rate_at(*bend.first_bent) / 4) : std::nullopt;
  const double flat = rate_at(*bend.last_flat);
  // The link has become faster since its peak was measured.
  if (!bend.first_bent) return flat * 1.5;
  const double bent = rate_at(*bend.first_bent);
  return bent > flat * kKneeResolution ? std::optional((flat + bent) / 2) : std::nullopt;
}

}  // namespace

void sweep_automatically(const StepRunner& run) {
  std::vector<StepResult> steps;
  const auto sample = [&](StepRole role, double rate) { return steps.emplace_back(run(role, tidy_rate(rate))); };

  const double peak = rate_per_thread(steps.emplace_back(run(StepRole::kPeak, std::nullopt)));
  // Keeping a schedule costs more per operation than not, so on the fastest links less can be paced
  // than the peak. An overload shows how much.
  const double paced_peak = rate_per_thread(sample(StepRole::kSweep, peak * kOverload));
  for (const double share : kLadder) sample(StepRole::kSweep, paced_peak * share);

  while (steps.size() < kMaxAutoSweepSteps) {
    const std::optional<double> rate = rate_to_refine(steps);
    if (!rate || tidy_rate(*rate) == steps.back().request.rate) return;
    sample(StepRole::kRefine, *rate);
  }
}

}  // namespace rackgauge
