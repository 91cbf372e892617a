// HdrHistogram's bucket layout for 3 significant digits from 1 ns to 1 hour: values below 2,048 are exact,
// and each further power of two has 1,024 buckets, so a bucket is at most 1/1,024 of its values wide.
#pragma once

#include <algorithm>
#include <bit>

#include "base/time.h"

namespace rackgauge::buckets {

inline constexpr int kSignificantDigits = 3;
inline constexpr uint64_t kLowestValue = 1;
inline constexpr uint64_t kHighestValue = kHour;
inline constexpr int kHalfBits = 10;

// Values beyond the range share the last bucket.
constexpr uint32_t index_of(uint64_t value) {
  constexpr uint64_t kExactValuesMask = (2U << kHalfBits) - 1;
  value = std::min(value, kHighestValue);
  const auto shift = static_cast<uint32_t>(std::bit_width(value | kExactValuesMask)) - (kHalfBits + 1);
  return (shift << kHalfBits) + static_cast<uint32_t>(value >> shift);
}

constexpr uint64_t highest_value_in(uint32_t index) {
  const uint32_t shift = std::max(index >> kHalfBits, 1U) - 1;
  return (uint64_t{index - (shift << kHalfBits) + 1} << shift) - 1;
}

inline constexpr uint32_t kCount = index_of(kHighestValue) + 1;

}  // namespace rackgauge::buckets
