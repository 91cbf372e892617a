#pragma once

#include <cmath>

#include "base/clock.h"

namespace rackgauge {

// One moment on two clocks.
struct ClockPair {
  // Of a worker's clock, and CLOCK_MONOTONIC. The best of a few, in case one is interrupted.
  static ClockPair of(const Clock& clock) {
    ClockPair best{.error = kNever};
    for (int tries = 0; tries < 4; ++tries) {
      const Nanos before = clock.now();
      const Nanos monotonic = monotonic_ns();
      const Nanos half = (clock.now() - before) / 2;
      if (half < best.error) best = {before + half, monotonic, half};
    }
    return best;
  }

  Nanos from = 0;
  Nanos to = 0;
  Nanos error = 0;  // Either way.
};

// From one clock to another, along the line through a pair from before a step and one from after it.
struct ClockMap {
  Nanos operator()(Nanos time) const {
    const Nanos drift = (last.to - last.from) - (first.to - first.from);
    const double part =
        static_cast<double>(time - first.from) / static_cast<double>(std::max<Nanos>(last.from - first.from, 1));
    return time + first.to - first.from + std::llround(static_cast<double>(drift) * std::clamp(part, -1.0, 2.0));
  }

  ClockMap inverse() const { return {{first.to, first.from, first.error}, {last.to, last.from, last.error}}; }
  Nanos error() const { return std::max(first.error, last.error); }

  ClockPair first;
  ClockPair last;
};

}  // namespace rackgauge
