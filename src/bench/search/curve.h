#pragma once

#include "bench/plan.h"
#include "bench/search/step_runner.h"
#include "result/bench/result.h"

namespace rackgauge {

// Runs the plan's procedure at one message size, and finds the knee. `run_step` must add each step to `steps`.
Curve measure_curve(const Plan& plan, const std::vector<StepResult>& steps, uint64_t size, const StepRunner& run_step);

}  // namespace rackgauge
