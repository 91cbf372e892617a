#include "bench/search/step_runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/limits.h"

namespace rackgauge {
namespace {

constexpr double kMostStalledShare = 0.9;
constexpr double kMostStepsPerBurst = 10;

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
                "use a smaller burst, or a longer --sweep-duration");
  }
  return tidy_rate(std::min(one_per_step / 2, rate_per_thread(peak) / 4));
}

}  // namespace rackgauge
