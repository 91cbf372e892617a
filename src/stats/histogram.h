#pragma once

#include "base/mapping.h"
#include "stats/buckets.h"
#include "stats/distribution.h"

namespace rackgauge {

// Counts times in fixed memory, at a few instructions each. To read it, take() its Distribution.
class alignas(kNoFalseSharing) Histogram {
 public:
  Histogram();

  void record(uint64_t value, uint64_t times = 1) {
    counts_.as<uint64_t>()[buckets::index_of(value)] += times;
    moments_.add(value, times);
  }

  // Records value_of(i) for each i from `first` up to `end`, with the moments in registers meanwhile.
  template <typename ValueOf>
  void record_each(uint64_t first, uint64_t end, ValueOf value_of) {
    auto* counts = counts_.as<uint64_t>();
    Moments moments = moments_;
    for (uint64_t i = first; i < end; ++i) {
      const uint64_t value = value_of(i);
      ++counts[buckets::index_of(value)];
      moments.add(value, 1);
    }
    moments_ = moments;
  }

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
