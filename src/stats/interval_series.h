#pragma once

#include "base/time.h"
#include "stats/distribution.h"

namespace rackgauge {

// The operations that completed in one stretch of a window.
struct Interval {
  Nanos start = 0;  // From the start of the window.
  Nanos length = 0;
  uint64_t ops = 0;
  Distribution response;
};

// A window's intervals in bounded memory: beyond kMaxIntervals, neighbours are merged in pairs.
class IntervalSeries {
 public:
  static constexpr Nanos kBaseLength = 100 * kMillisecond;
  static constexpr size_t kMaxIntervals = 1000;

  // Adds to the interval that holds `start`. Any worker's share, in any order.
  void add(Nanos start, uint64_t ops, const Distribution& response);

  // Without lengths.
  std::vector<Interval> so_far() const;

  // Intervals that cover `window` exactly. A remainder of under half an interval joins the last one.
  std::vector<Interval> finish(Nanos window) &&;

 private:
  void merge_pairs();

  Nanos length_ = kBaseLength;
  std::vector<Interval> intervals_;
};

}  // namespace rackgauge
