#pragma once

#include "base/mapping.h"
#include "stats/buckets.h"
#include "stats/distribution.h"

namespace rackgauge {

// Moments in time, at least one, that never decrease. Their sum is taken once, for all histograms that record them.
class SortedTimes {
 public:
  explicit SortedTimes(std::span<const Nanos> times);

  std::span<const Nanos> times() const { return times_; }
  uint64_t wrapped_sum() const { return wrapped_sum_; }  // Modulo 2^64.

 private:
  std::span<const Nanos> times_;
  uint64_t wrapped_sum_ = 0;
};

// Counts times in fixed memory, at a few instructions each. To read it, take() its Distribution.
class alignas(kNoFalseSharing) Histogram {
 public:
  Histogram();

  void record(uint64_t value, uint64_t times = 1) {
    // Short times are their own index, and only with them is the cost of working one out noticed.
    constexpr uint64_t kExactBelow = 2U << buckets::kHalfBits;
    if (value < kExactBelow) [[likely]] {
      counts_.as<uint64_t>()[value] += times;
    } else {
      counts_.as<uint64_t>()[buckets::index_of(value)] += times;
    }
    moments_.add(value, times);
  }

  // The same as record(end - start) for each of the starts, or record(0) for one that is after `end`, but far cheaper.
  void record_since(const SortedTimes& starts, Nanos end);

  void add(const Histogram& other);
  // The least that has been recorded; 0 if nothing has.
  uint64_t least() const { return moments_.count == 0 ? 0 : moments_.min; }

  // Everything recorded so far, leaving the histogram empty.
  Distribution take();

 private:
  Moments moments_;
  Mapping counts_;
};

}  // namespace rackgauge
