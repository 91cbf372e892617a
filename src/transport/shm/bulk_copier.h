// Between cores that share a cache, plain stores fill a ring about twice as fast as stores that go
// straight to memory. Between cores that do not, it is the other way round. A virtual machine hides which
// is the case, and changes it, so the writer keeps trying both.
#pragma once

#include "base/arch.h"
#include "base/units.h"

namespace rackgauge::shm {

// Which way to copy, given what each has cost.
class CopyChooser {
 public:
  bool bypass_cache() const { return bypass_; }

  void record(uint64_t bytes, uint64_t ticks) {
    // The first lap of the ring finds its lines where the other way left them.
    if (bytes_ >= kLap) ticks_ += ticks;
    bytes_ += bytes;
    if (bytes_ < kRound) return;
    cost(bypass_) = static_cast<double>(ticks_) / static_cast<double>(bytes_ - kLap);
    bytes_ = ticks_ = 0;
    if (cost(!bypass_) < cost(bypass_) || ++rounds_ % kRoundsBetweenTrials == 0) bypass_ = !bypass_;
  }

 private:
  static constexpr uint64_t kLap = kMiB;
  static constexpr uint64_t kRound = 2 * kLap;
  static constexpr uint64_t kRoundsBetweenTrials = 64;

  double& cost(bool bypass) { return costs_[bypass ? 1 : 0]; }

  std::array<double, 2> costs_{};
  bool bypass_ = false;
  uint64_t bytes_ = 0;
  uint64_t ticks_ = 0;
  uint64_t rounds_ = 0;
};

class BulkCopier {
 public:
  void copy(std::span<std::byte> to, const std::byte* from) {
    const uint64_t start = read_cycle_counter();
    if (chooser_.bypass_cache()) {
      copy_past_cache(to, from);
    } else {
      std::memcpy(to.data(), from, to.size());
    }
    chooser_.record(to.size(), read_cycle_counter() - start);
  }

 private:
  CopyChooser chooser_;
};

}  // namespace rackgauge::shm
