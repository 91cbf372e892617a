#include "bench/search/slo_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "bench/limits.h"

namespace rackgauge {
namespace {

constexpr double kResolution = 1.03;
constexpr double kAbovePeak = 1.05;
constexpr double kClimb = 1.5;
// Below this many operations in a step, a lower rate would say nothing new about a percentile.
constexpr double kFewestSamples = 100;
// A rate found by short steps can fail a long one. Each retry takes this share of the rate before.
constexpr std::array kBackOff = {1.0, 0.95, 0.85, 0.6, 0.25, 0.1};

}  // namespace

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
  while (fails > passes * kResolution) {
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

}  // namespace rackgauge
