#pragma once

#include <string_view>

#include "base/arch.h"
#include "base/system_files.h"
#include "base/time.h"

namespace rackgauge {

// The clock that operations are timed with: nanoseconds from an arbitrary origin, the same on all cores.
class Clock {
 public:
  // The cycle counter, if the CPU calls it invariant and the kernel has not withdrawn it as a clock
  // source; else clock_gettime. Calibrating the counter takes 10 ms.
  static Clock calibrate(const SystemFiles& files);

  // Waits for earlier loads, so that the time is never from before the reply that it is to time.
  Nanos now() const {
    finish_earlier_instructions();
    return now_unordered();
  }

  // Overlaps with the instructions around it. For a reading that ends one operation and starts the
  // next, where what one loses the other gains.
  Nanos now_unordered() const {
    if (scale_ == 0) [[unlikely]] {
      return monotonic_ns();
    }
    return static_cast<Nanos>((Uint128{read_cycle_counter()} * scale_) >> kScaleBits);
  }

  bool uses_cycle_counter() const { return scale_ != 0; }
  std::string_view source() const { return uses_cycle_counter() ? kCycleCounterName : "clock_gettime"; }

 private:
  static constexpr int kScaleBits = 32;

  explicit Clock(uint64_t scale) : scale_(scale) {}

  uint64_t scale_;  // Nanoseconds per tick in fixed point; 0 without a cycle counter.
};

}  // namespace rackgauge
