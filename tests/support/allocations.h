#pragma once

#include <cstdint>

namespace rackgauge {

// How often this thread has called operator new.
uint64_t allocations_so_far();

}  // namespace rackgauge
