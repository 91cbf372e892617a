#pragma once

#include <vector>

#include "transport/rdma/chain.h"

namespace rackgauge::rdma {

// The requests in flight on one QP, by sequence number. They may complete in any order. A slow request holds back the
// one that comes a whole window after it, which would reuse its buffer.
class Window {
 public:
  explicit Window(const QueueLayout& layout)
      : size_(layout.qp_window), mask_(std::bit_ceil(size_) - 1), early_(mask_ + 1) {}

  uint32_t room_from(uint64_t first) const { return oldest_ + size_ - first; }
  uint64_t first_sequence(const WrId& wr_id) const { return oldest_ + ((wr_id.first - oldest_) & WrId::kFirstMask); }

  // Frees the requests' places. Call it when their completion is reported to the engine.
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
  std::vector<uint32_t>
      early_;  // The length of each run that completed before the oldest, by its first sequence number.
  uint32_t early_runs_ = 0;
};

// Appends a run of completed operations to `list`, which has `length` entries. Adjacent runs are merged.
inline void append(Completion* list, uint32_t& length, uint64_t first, uint32_t count) {
  if (length > 0 && list[length - 1].first + list[length - 1].count == first) {
    list[length - 1].count += count;
  } else {
    list[length++] = {first, count};
  }
}

}  // namespace rackgauge::rdma
