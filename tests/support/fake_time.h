#pragma once

#include <algorithm>

#include "base/time.h"

namespace rackgauge {

// A stretch of time in which something does not run, once or again and again.
struct Stall {
  Nanos start = kNever;
  Nanos length = 0;
  Nanos period = kNever;

  // The first moment from `time` on that is outside it.
  Nanos after(Nanos time) const {
    return time >= start ? time + std::max<Nanos>(length - (time - start) % period, 0) : time;
  }
  // How much of the time before that moment is inside it.
  Nanos total_before(Nanos time) const {
    return time > start ? (time - start) / period * length + std::min((time - start) % period, length) : 0;
  }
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
  Nanos queued_time() const { return descheduled.total_before(current); }
  void sleep(Nanos length) {
    slept += length;
    current += length;
  }
};

}  // namespace rackgauge
