#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/arch.h"

namespace rackgauge {

// What is kept exactly beside the buckets.
struct Moments {
  Uint128 sum = 0;
  uint64_t count = 0;
  uint64_t min = std::numeric_limits<uint64_t>::max();
  uint64_t max = 0;

  void add(uint64_t value, uint64_t times) {
    sum += Uint128{value} * times;
    count += times;
    min = std::min(min, value);
    max = std::max(max, value);
  }

  void add(const Moments& other) {
    sum += other.sum;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

}  // namespace rackgauge
