// The rate at which operations completed while both ends ran. On a busy host it tells whether the stalls cost any
// throughput: if the link had work throughout them, it is the step's own rate, and else it is higher.
#pragma once

#include "load/measurement.h"

namespace rackgauge {

// Of one window, or summed over the turns of a step.
struct UnstalledRate {
  void add(const UnstalledRate& other) {
    ops += other.ops;
    time += other.time;
  }
  // For one worker. None if the time is too short to hold a few operations at `usual_rate`.
  std::optional<double> per_second(double usual_rate) const;

  double ops = 0;
  Nanos time = 0;  // Summed over the workers.
};

// `answering` has the gaps of the worker that answered each of `workers`. Times count from the start of the window.
UnstalledRate find_unstalled_rate(std::span<const WorkerMeasurement> workers, std::span<const Gaps> answering);

}  // namespace rackgauge
