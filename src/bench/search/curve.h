#pragma once

#include "bench/run_result.h"
#include "bench/search/step_runner.h"

namespace rackgauge {

// Runs the plan's procedure at one message size, and finds the knee. `run_step` must add each step to `run`.
Curve measure_curve(const RunResult& run, uint64_t size, const StepRunner& run_step);

}  // namespace rackgauge
