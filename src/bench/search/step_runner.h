#pragma once

#include <functional>
#include <optional>

#include "bench/step_result.h"

namespace rackgauge {

// Runs one step at a rate per thread, or unpaced. Searches see a link only through this.
using StepRunner = std::function<StepResult(StepRole role, std::optional<double> rate)>;

// To three significant digits and within the limits, so that a chosen rate is one that a user could type.
double tidy_rate(double rate);

inline double rate_per_thread(const StepResult& step) { return step.ops_per_s() / step.threads(); }

}  // namespace rackgauge
