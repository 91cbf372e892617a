// Choosing the rates to measure: what all searches share, and the search for an SLO.
#pragma once

#include "result/bench/result.h"

namespace rackgauge {

struct Plan;

// Runs one step at a rate per thread, or unpaced. Searches see a link only through this.
using StepRunner = std::function<StepResult(StepRole role, std::optional<double> rate)>;

// To three significant digits and within the limits, so that a chosen rate is one that a user could type.
double tidy_rate(double rate);
// What one thread carried, leaving out the stalls of a step that was disturbed.
double rate_per_thread(const StepResult& step);
// The lowest rate that a search should try, given its unpaced step. A step lasts a whole number of bursts, and so ever
// longer as the rate falls. Throws if the link needs many times a step's length for one burst.
double lowest_rate_for_bursts(const StepResult& peak);

// Searches for the highest rate that is kept up within `limit`. Returns whether it found one; if so, the
// last step that it ran is the longer one that confirmed it.
bool search_for_slo(const Requirement& limit, const StepRunner& run);

// Sweeps and searches offer more than a link can carry on purpose, and a full queue then drops packets however healthy
// the link is. This marks `step` as overfilled, in place of lossy, if it was near or above the capacity that it and the
// `earlier` steps of its size have shown.
void mark_if_overfilled(StepResult& step, std::span<const StepResult> earlier);

// Runs the plan's procedure at one message size, and finds the knee. `run_step` must add each step to `steps`, as must
// `sweep`, which carries out an automatic sweep.
Curve measure_curve(const Plan& plan, const std::vector<StepResult>& steps, uint64_t size, const StepRunner& run_step,
                    const std::function<void()>& sweep = {});

}  // namespace rackgauge
