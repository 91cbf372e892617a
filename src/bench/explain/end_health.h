// What the counters of a step say about each end: whether its workers got their CPUs, and what it lost.
#pragma once

#include <optional>

#include "bench/explain/counters.h"
#include "result/bench/counters.h"

namespace rackgauge {

// The workers that an end's counters are about.
struct EndWorkers {
  size_t count = 0;
  // Set if the workers outnumber their CPUs, so that they also wait for each other. It is the largest share of the
  // window that other programs can have had.
  std::optional<double> share_of_others;
};

EndHealth assess_end(const EndCounters& counters, const EndWorkers& workers, Nanos window);

}  // namespace rackgauge
