#pragma once

#include <algorithm>

#include "stats/distribution.h"

namespace rackgauge {

// Whether every bucket's count, and the exact count, sum, minimum and maximum, are the same.
inline bool are_identical(const Distribution& one, const Distribution& other) {
  const Moments& ours = one.moments();
  const Moments& theirs = other.moments();
  return ours.count == theirs.count && ours.sum == theirs.sum && ours.min == theirs.min && ours.max == theirs.max &&
         std::ranges::equal(one.packed_counts().bytes(), other.packed_counts().bytes());
}

}  // namespace rackgauge
