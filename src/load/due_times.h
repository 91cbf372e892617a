// The due times of a worker's recent and coming operations, in a ring that is indexed by operation number. They are
// taken from the schedule ahead of need and many at a time, so that posting only has to look them up.
// Times count from the start of the window.
#pragma once

#include <vector>

#include "load/schedule.h"

namespace rackgauge {

class DueTimes {
 public:
  // The schedule's next operation has the number `first_op`. `capacity` is a power of two, or 0 for an unpaced load.
  DueTimes(const Schedule& schedule, uint64_t first_op, size_t capacity)
      : ring_(capacity), mask_(capacity - 1), end_(first_op), rest_(schedule) {}

  // The ring holds the last `capacity` operations before end(), and rest() goes on from there.
  std::span<const Nanos> ring() const { return ring_; }
  uint64_t end() const { return end_; }
  const Schedule& rest() const { return rest_; }

  Nanos of(uint64_t op) const { return ring_[op & mask_]; }

  void extend_to(uint64_t end) {
    while (end_ < end) {
      const uint64_t place = end_ & mask_;
      const uint64_t count = std::min(end - end_, mask_ + 1 - place);
      rest_.fill({ring_.data() + place, count});
      end_ += count;
    }
  }

  // How many of the operations from `first` up to `limit`, which are in the ring, are due at `now` or earlier.
  uint64_t count_due(uint64_t first, uint64_t limit, Nanos now) const {
    if (first == limit || of(limit - 1) <= now) return limit - first;
    // A worker that keeps up finds few, so the search starts at the front, with strides that double.
    uint64_t end = first;
    uint64_t stride = 1;
    for (; end + stride < limit && of(end + stride - 1) <= now; stride *= 2) end += stride;
    while ((stride /= 2) > 0) end += of(std::min(end + stride, limit) - 1) <= now ? stride : 0;
    return end - first;
  }

  // How many operations from `first` on are due before `time`, in the ring and beyond it.
  uint64_t count_before(uint64_t first, Nanos time) const {
    return count_due(first, end_, time - 1) + rest_.count_before(time);
  }

 private:
  std::vector<Nanos> ring_;
  uint64_t mask_;
  uint64_t end_;
  Schedule rest_;
};

}  // namespace rackgauge
