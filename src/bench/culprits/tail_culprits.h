// Divides the ends' shares of the tail among the culprits of their gaps.
//
// attribute_tail() charges each slow operation with some spans of its worker's StallTimeline, each at some weight. A
// moment's weight is the sum of those, and a culprit gets the weighted time of the stalls that it caused. So the shares
// of an end's culprits add up to that end's share at most.
#pragma once

#include "bench/culprits/step_culprits.h"
#include "bench/explain/stall_timeline.h"

namespace rackgauge {

class TailCulprits {
 public:
  explicit TailCulprits(const StepCulprits& found) : found_(found), times_(found.all().size()) {}

  // For each worker: all its charges, and then its timeline.
  void charge(Nanos start, Nanos end, double weight);
  void end_worker(unsigned worker, const StallTimeline& timeline);

  // Sets the culprits of the tail and of its stalls. `total` is the weighted time of the whole tail.
  void conclude(double total, Nanos window, Tail& tail) const;

 private:
  const StepCulprits& found_;
  std::vector<std::pair<Nanos, double>> weight_changes_;  // Of the present worker.
  std::vector<double> times_;                             // Weighted, by culprit.
};

}  // namespace rackgauge
