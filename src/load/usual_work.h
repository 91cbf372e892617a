// What a worker's own work costs, by its latest working turns. None of them was long.
//
// An interrupt can come every few operations, and so as often as the loop's own long turns do. But those come with
// every operation, or move many at once. So a turn is unusual if whole operations have just passed at far less cost.
#pragma once

#include <algorithm>

#include "base/time.h"

namespace rackgauge {

class UsualWork {
 public:
  // `ops` counts from the start of the step, here and below.
  explicit UsualWork(uint64_t ops = 0) : first_ops_(ops), ops_(ops) {}

  void add_turn(Nanos length, uint64_t ops) {
    ++turns_;
    time_ += length;
    longest_ = std::max(longest_, length);
    ops_ = ops;
  }

  Nanos turns() const { return turns_; }
  Nanos mean() const { return time_ / std::max<Nanos>(turns_, 1); }
  Nanos longest() const { return longest_; }

  bool is_far_above_mean(Nanos length) const { return length > std::max(kFarAbove * mean(), kShortestUnusual); }

  // For the turn that follows these.
  bool is_unusual(Nanos length, uint64_t ops) const {
    if (turns_ < kLeastEvidence || ops_ - first_ops_ < kLeastEvidence || !is_far_above_mean(length)) return false;
    const double of_its_ops = static_cast<double>(ops - ops_) / static_cast<double>(ops_ - first_ops_);
    return static_cast<double>(length) > kFarAbove * of_its_ops * static_cast<double>(time_);
  }

 private:
  static constexpr int kLeastEvidence = 2;
  static constexpr int kFarAbove = 4;
  // Cold caches and a page fault can take this long.
  static constexpr Nanos kShortestUnusual = 20 * kMicrosecond;

  uint64_t first_ops_;
  uint64_t ops_;
  Nanos turns_ = 0;
  Nanos time_ = 0;
  Nanos longest_ = 0;
};

}  // namespace rackgauge
