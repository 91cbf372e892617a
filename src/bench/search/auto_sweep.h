#pragma once

#include "bench/search/step_runner.h"

namespace rackgauge {

inline constexpr size_t kMaxAutoSweepSteps = 14;

// Finds the peak, samples the curve up to it, and closes in on the knee.
void sweep_automatically(const StepRunner& run);

}  // namespace rackgauge
