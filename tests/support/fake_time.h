#pragma once

#include <algorithm>

#include "base/time.h"

namespace rackgauge {

// A stretch of time in which something does not run.
struct Stall {
  Nanos start = kNever;
  Nanos length = 0;

  // The first moment from `time` on that is outside it.
  Nanos after(Nanos time) const { return time >= start ? std::max(time, start + length) : time; }
};

// Time for the worker loop, in which each look at the clock and each pause takes one tick.
struct FakeTime {
  Nanos tick = 10;
  Stall descheduled;
  Nanos current = 0;
  Nanos slept = 0;
  uint64_t yields = 0;

  Nanos now() { return current = descheduled.after(current + tick); }
  Nanos now_unordered() { return now(); }
  void relax() { now(); }
  void yield() {
    ++yields;
    now();
  }
  Nanos cpu_time() const { return current - slept - queued_time(); }
  Nanos queued_time() const { return std::clamp<Nanos>(current - descheduled.start, 0, descheduled.length); }
  void sleep(Nanos length) {
    slept += length;
    current += length;
  }
};

}  // namespace rackgauge
