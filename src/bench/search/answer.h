// Which step of an automatic sweep a limit is about.
#pragma once

#include <span>

#include "bench/requirement.h"

namespace rackgauge {

struct SweepAnswer {
  size_t step = 0;
  // False for the latency of a sweep that has no knee. The step can then miss a limit, but it is not the answer.
  bool is_certain = true;
};

// The peak for a bandwidth or rate, the knee for a latency, and the highest rate that was not overfilled for loss.
// `steps` are those of one size, and start with the peak.
SweepAnswer answer_of_sweep(std::span<const StepResult> steps, Requirement::Quantity quantity);

}  // namespace rackgauge
