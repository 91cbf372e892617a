// What an initiator remembers of the requests that are in flight.
#pragma once

#include "transport/rdma/adapter.h"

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
  // The length of each run that completed before the oldest, by its first sequence number.
  std::vector<uint32_t> early_;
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

// Gives each operation to the next QP that has room, so that a slow QP holds back only its own operations. Each QP
// gives its requests the sequence numbers 0, 1, 2, ...; this class maps those in flight back to the engine's operation
// numbers.
class Dispatcher {
 public:
  explicit Dispatcher(const QueueLayout& layout)
      : sequence_bits_(std::bit_width(layout.qp_window - 1)),
        ops_(uint64_t{layout.qp_count} << sequence_bits_),
        is_ready_(layout.qp_count),
        ready_(std::bit_ceil(layout.qp_count)) {
    for (uint32_t qp = 0; qp < layout.qp_count; ++qp) mark_ready(qp);
  }

  // Call whenever a QP may have gained room.
  void mark_ready(uint32_t qp) {
    if (std::exchange(is_ready_[qp], 1) == 0) ready_[back_++ & (ready_.size() - 1)] = qp;
  }

  // Deals out operations `first`, `first + 1`, ..., at most `share` to a QP at a time, and returns how many found room.
  // room(qp) is how many more the QP takes. post(qp, count) starts that many, and returns the first's sequence number.
  template <typename Room, typename Post>
  uint32_t deal(uint64_t first, uint32_t count, uint32_t share, Room room, Post post) {
    uint32_t taken = 0;
    while (taken < count && front_ != back_) {
      const uint32_t qp = ready_[front_++ & (ready_.size() - 1)];
      is_ready_[qp] = 0;
      const uint32_t free = room(qp);
      const uint32_t run = std::min({count - taken, share, free});
      if (run == 0) continue;
      const uint64_t sequence = post(qp, run);
      for (uint32_t index = 0; index < run; ++index) ops_[slot(qp, sequence + index)] = first + taken++;
      if (run < free) mark_ready(qp);
    }
    return taken;
  }

  uint64_t operation(uint32_t qp, uint64_t sequence) const { return ops_[slot(qp, sequence)]; }

 private:
  uint64_t slot(uint32_t qp, uint64_t sequence) const {
    return uint64_t{qp} << sequence_bits_ | (sequence & ((1U << sequence_bits_) - 1));
  }

  uint32_t sequence_bits_;
  std::vector<uint64_t> ops_;
  std::vector<uint8_t> is_ready_;
  std::vector<uint32_t> ready_;  // A ring of the QPs that may have room, in the order in which they are served.
  uint32_t front_ = 0;
  uint32_t back_ = 0;
};

}  // namespace rackgauge::rdma
