#pragma once

#include <functional>
#include <optional>

#include "result/bench/step.h"

namespace rackgauge {

// Runs one step at a rate per thread, or unpaced. Searches see a link only through this.
using StepRunner = std::function<StepResult(StepRole role, std::optional<double> rate)>;

// To three significant digits and within the limits, so that a chosen rate is one that a user could type.
double tidy_rate(double rate);

// What one thread carried, leaving out the stalls of a step that was disturbed.
double rate_per_thread(const StepResult& step);

// The lowest rate that a search should try, given its unpaced step. A step lasts a whole number of bursts, and so ever
// longer as the rate falls. Throws if the link needs many times a step's length for one burst.
double lowest_rate_for_bursts(const StepResult& peak);

}  // namespace rackgauge
