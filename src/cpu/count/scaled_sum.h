#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cpu/count/kernel.h"

namespace rackgauge::cpu {

// Adds up what counters gained, each gain scaled by its own share of the time.
class ScaledSum {
 public:
  void add(const CounterValues& gain) {
    counted_ += gain.value;
    enabled_ns_ += gain.enabled_ns;
    running_ns_ += std::min(gain.running_ns, gain.enabled_ns);
    if (gain.running_ns >= gain.enabled_ns) {
      estimate_ += gain.value;
    } else if (gain.running_ns > 0) {
      estimate_ += static_cast<Sum>(gain.value) * gain.enabled_ns / gain.running_ns;
    } else {
      unseen_ns_ += gain.enabled_ns;
    }
  }

  // Pieces in which the event never ran are taken to be like the rest. A task that slept throughout has a true 0.
  std::optional<double> value() const {
    if (unseen_ns_ == 0) return static_cast<double>(estimate_);
    if (unseen_ns_ == enabled_ns_) return std::nullopt;
    return static_cast<double>(estimate_ * enabled_ns_ / (enabled_ns_ - unseen_ns_));
  }

  std::optional<double> unscaled() const {
    return value() ? std::optional(static_cast<double>(counted_)) : std::nullopt;
  }

  double enabled_s() const { return static_cast<double>(enabled_ns_ / 1e9); }
  double running_share() const { return enabled_ns_ == 0 ? 1 : static_cast<double>(running_ns_ / enabled_ns_); }

 private:
  // Hundreds of CPUs for a year overflow 64 bits of nanoseconds, and a double would drop small gains.
  using Sum = long double;

  Sum counted_ = 0;
  Sum estimate_ = 0;
  Sum enabled_ns_ = 0;
  Sum running_ns_ = 0;
  Sum unseen_ns_ = 0;
};

}  // namespace rackgauge::cpu
