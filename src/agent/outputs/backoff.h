#pragma once

#include <algorithm>

#include "base/mix.h"
#include "base/time.h"

namespace rackgauge::agent {

// The pauses between tries. They are random, so that nodes that lost a collector together do not return together.
class Backoff {
 public:
  static constexpr Nanos kFirst = 250 * kMillisecond;
  static constexpr Nanos kLongest = 30 * kSecond;
  static constexpr Nanos kLongestAsked = 5 * kMinute;

  explicit Backoff(uint64_t seed) : draws_(seed) {}

  // The pause that the peer asked for, plus between half and all of a step that doubles with each call. A peer gives
  // all its clients the same Retry-After, so that needs jitter too.
  Nanos next(Nanos asked) {
    const Nanos jitter = static_cast<Nanos>(mix(draws_++) % static_cast<uint64_t>(step_ / 2));
    const Nanos pause = std::clamp<Nanos>(asked, 0, kLongestAsked) + step_ - jitter;
    step_ = std::min(2 * step_, kLongest);
    return pause;
  }

  void reset() { step_ = kFirst; }

 private:
  uint64_t draws_;
  Nanos step_ = kFirst;
};

}  // namespace rackgauge::agent
