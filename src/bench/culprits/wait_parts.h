// Who ran while a worker waited for its CPU.
#pragma once

#include "bench/culprits/end_culprits.h"
#include "bench/culprits/occupancy.h"

namespace rackgauge {

// Its `culprit` is the number of an occupant.
struct WaitPart : TakenSpan {
  Nanos samples = 0;  // That show it.
};

// In order of time, and apart. A sample shows who had the CPU for up to a period either way, but only within the wait
// in which it was taken.
std::vector<WaitPart> parts_of_wait(const Occupancy& occupancy, Nanos start, Nanos end);

}  // namespace rackgauge
