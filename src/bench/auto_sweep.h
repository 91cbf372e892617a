// The automatic sweep: finds the peak, samples the curve up to it, and closes in on the knee.
//
// After the peak it visits its rates in rounds, for a short turn each, so that a bad second is shared by all of them.
// Rates near the knee join between the early rounds, and take more turns a round until they have caught up.
#pragma once

#include "bench/measured_step.h"
#include "bench/search.h"

namespace rackgauge {

inline constexpr size_t kMaxAutoSweepSteps = 14;

// Runs one turn at a rate per thread. Without a turn, it runs the whole step.
using TurnRunner = std::function<MeasuredStep(StepRole role, std::optional<double> rate, std::optional<Turn> turn)>;

// In how many turns to measure steps of `step_length`, on the link that had this unpaced step.
uint64_t turns_per_step(const StepResult& peak, Nanos step_length);

// These two add to `steps` as they go, so that what was measured is kept if `run` throws.
void sweep_in_turns(const TurnRunner& run, Nanos step_length, std::vector<MeasuredStep>& steps);
// Measures an earlier sweep's rates again, in as many turns.
void repeat_in_turns(const TurnRunner& run, std::span<const StepResult> sweep, std::vector<MeasuredStep>& steps);

// The results of one sweep, of which the first is its peak.
std::vector<StepResult> conclude_sweep(std::vector<MeasuredStep> steps);

// The same rates as sweep_in_turns() would choose, each in one window.
void sweep_in_whole_steps(const StepRunner& run);

}  // namespace rackgauge
