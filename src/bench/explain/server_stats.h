#pragma once

#include "bench/explain/counters.h"
#include "load/gap_watch.h"

namespace rackgauge {

// What the server saw of a step, with times from the start of the window.
struct EndStats {
  EndCounters counters;
  std::vector<Gaps> gaps;  // Of each worker that answered.
};

}  // namespace rackgauge
