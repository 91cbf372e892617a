// Where a sweep's curve turns up, and which of its steps a limit is about.
#pragma once

#include "result/bench/requirement.h"

namespace rackgauge {

// A step is past the knee when its quiet median response time is over this many times the sweep's lowest.
// On an M/M/1 queue that happens at about 80% of capacity. It is above the factor of four by which a
// virtual machine's idle latency jumps when its CPUs are moved.
inline constexpr double kKneeFactor = 5;

// A sweep stops closing in on the knee when it knows it to within this factor.
inline constexpr double kKneeResolution = 1.03;

// Where a curve bends, as indexes into its steps.
struct Bend {
  std::optional<size_t> last_flat;   // The highest rate that was kept up and is not past the knee.
  std::optional<size_t> first_bent;  // The lowest rate above that which is past the knee, and was not disturbed.
  // The lowest rate between those two that is bent, but was disturbed. The knee may lie on either side of it.
  std::optional<size_t> first_doubtful;

  std::optional<size_t> knee() const { return first_bent && !first_doubtful ? last_flat : std::nullopt; }
};

// The rate per thread that the link can sustain, if an unpaced step showed it without loss. A shaper's credit can let a
// short window carry more, so no higher rate is flat.
std::optional<double> sustained_capacity(std::span<const StepResult> steps);

// The least that the link carried, in operations per second, when the steps overloaded it and it alone was the limit.
std::optional<double> least_capacity(std::span<const StepResult> steps);

// A link whose least capacity is under this share of an earlier one has changed. Less can be the noise of one turn.
inline constexpr double kShareAfterAFall = 0.85;

// Steps may come in any order, and are placed by the rate that fell due in them. Unpaced ones are passed over.
Bend find_bend(std::span<const StepResult> steps);

// In operations per second.
struct KneeBounds {
  double low = 0;
  double high = 0;
};

// From the highest rate that was flat in all five parts of its time to the lowest that was bent in all five, or the
// most that one part carried. Each end is wrong with a chance of 1 in 32, whatever the distribution of the parts'
// medians.
KneeBounds bound_knee(std::span<const StepResult> steps, size_t knee);

struct SweepAnswer {
  size_t step = 0;
  // False for the latency of a sweep that has no knee. The step can then miss a limit, but it is not the answer.
  bool is_certain = true;
};

// The peak for a bandwidth or rate, the knee for a latency, and the highest rate that was not overfilled for loss.
// `steps` are those of one size, and start with the peak.
SweepAnswer answer_of_sweep(std::span<const StepResult> steps, Requirement::Quantity quantity);

}  // namespace rackgauge
