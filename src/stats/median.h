#pragma once

#include <algorithm>
#include <vector>

namespace rackgauge {

// The middle one of at least one value; of an even number, the lower of the two, as a percentile is.
inline double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace rackgauge
