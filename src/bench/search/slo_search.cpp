#include "bench/search/slo_search.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace rackgauge {
namespace {

constexpr double kResolution = 1.03;
constexpr double kAbovePeak = 1.05;
// Below this many operations in a step, a lower rate would say nothing new about a percentile.
constexpr double kFewestSamples = 100;
// A rate found by short steps can fail a long one. Each retry takes this share of the rate before.
constexpr std::array kBackOff = {1.0, 0.95, 0.85, 0.6, 0.25, 0.1};

}  // namespace

bool search_for_slo(const Requirement& limit, const StepRunner& run) {
  const auto holds = [&](StepRole role, double rate) {
    const StepResult step = run(role, rate);
    return step.kept_up() && limit.met_by(step);
  };

  const StepResult peak = run(StepRole::kPeak, std::nullopt);
  const double fewest = kFewestSamples / to_seconds(peak.window) / peak.threads();
  const double lowest = tidy_rate(std::min(fewest, rate_per_thread(peak) / 16));

  double fails = rate_per_thread(peak) * kAbovePeak;
  double passes = tidy_rate(fails / 2);
  while (!holds(StepRole::kProbe, passes)) {
    if (passes <= lowest) return false;
    fails = passes;
    passes = std::max(tidy_rate(passes / 8), lowest);
  }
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
