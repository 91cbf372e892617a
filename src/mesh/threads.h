// How many threads each sender needs to fill its link.
#pragma once

#include "mesh/verdict/reference_checks.h"

namespace rackgauge::mesh {

// Measures the paths one at a time, with that many threads.
using MeasureWithThreads = std::function<RetestPass(const std::vector<Path>& paths, unsigned threads)>;

// As `link` does, it doubles the threads for as long as that gains. It tries them on the fastest of a few pairs, so
// that a bad node does not decide it.
RailThreads choose_threads(const Fleet& fleet, uint8_t rail, const MeasureWithThreads& measure);

}  // namespace rackgauge::mesh
