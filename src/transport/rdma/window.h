#pragma once

#include <vector>

#include "transport/rdma/chain.h"

namespace rackgauge::rdma {

// The requests in flight on one lane, by their turns. They may complete in any order. One that is slow holds back
// those a window later, which would use its buffer.
class Window {
 public:
  explicit Window(const Shape& shape) : size_(shape.lane_window), mask_(std::bit_ceil(size_) - 1), early_(mask_ + 1) {}

  uint32_t room_from(uint64_t first) const { return oldest_ + size_ - first; }
  uint64_t turn_of(const Ticket& ticket) const { return oldest_ + ((ticket.first - oldest_) & Ticket::kFirstMask); }

  // Call when the engine is told.
  void retire(uint64_t first, uint32_t count) {
    if (first != oldest_) {
      early_[first & mask_] = count;
      ++early_runs_;
      return;
    }
    oldest_ += count;
    for (; early_runs_ > 0 && early_[oldest_ & mask_] > 0; --early_runs_)
      oldest_ += std::exchange(early_[oldest_ & mask_], 0);
  }

 private:
  uint32_t size_;
  uint32_t mask_;
  uint64_t oldest_ = 0;
  std::vector<uint32_t> early_;  // The length of each run that completed before the oldest, by its first turn.
  uint32_t early_runs_ = 0;
};

// Adds to the first `length` of `list`, as part of the last run if it follows that.
inline void append(Completion* list, uint32_t& length, uint64_t first, uint32_t count) {
  if (length > 0 && list[length - 1].first + list[length - 1].count == first) {
    list[length - 1].count += count;
  } else {
    list[length++] = {first, count};
  }
}

}  // namespace rackgauge::rdma
