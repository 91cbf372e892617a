#include "view/text/bench/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"

namespace rackgauge {

std::string progress_bar(const RunResult& run, const StepRequest& request, std::optional<double> done) {
  constexpr size_t kBarWidth = 24;
  const Plan& plan = run.plan;
  const bool steps_are_known = plan.procedure == Procedure::kSingle || plan.procedure == Procedure::kSweep;
  const size_t steps = plan.sizes.size() * std::max<size_t>(plan.rates.size(), 1);
  const std::string filled(static_cast<size_t>(done.value_or(0) * kBarWidth), '#');
  return fmt::format("[{:.<{}}] {:>7}  step {}{}, {}", filled, kBarWidth,
                     done ? fmt::format("{:.0f}%", 100 * *done) : "warm-up", run.steps.size() + 1,
                     steps_are_known ? fmt::format(" of {}", steps) : "",
                     request.rate ? format_rate(*request.rate * plan.workload.threads) + " ops/s" : "unpaced");
}

}  // namespace rackgauge
