#include "load/overtaken_ops.h"

namespace rackgauge {

// With twice the room that can be needed, drop_retired() always frees at least half.
OvertakenOps::OvertakenOps(std::span<const Nanos> due, std::span<const Nanos> posted_at, uint64_t first_op)
    : next_in_order_(first_op),
      ring_due_(due),
      ring_posted_at_(posted_at),
      ring_retired_(posted_at.size()),
      numbers_(2 * posted_at.size()),
      due_(2 * due.size()),
      posted_at_(numbers_.size()),
      retired_(numbers_.size()) {}

std::array<OpTimes, 2> OvertakenOps::retire(const Completion& completion) {
  if (next_in_order_ != kOutOfOrder) oldest_in_ring_ = std::exchange(next_in_order_, kOutOfOrder);
  const uint64_t mask = ring_retired_.size() - 1;
  const uint64_t end = completion.first + completion.count;
  const uint64_t first_in_ring = std::clamp(oldest_in_ring_, completion.first, end);
  for (uint64_t op = first_in_ring; op < end; ++op) ring_retired_[op & mask] = 1;

  const uint64_t set_aside = first_in_ring - completion.first;
  const uint64_t* numbers = numbers_.data();
  const uint64_t place = set_aside == 0 ? 0 : std::lower_bound(numbers, numbers + size_, completion.first) - numbers;
  std::fill_n(retired_.data() + place, set_aside, 1);
  return {{{due_.data(), posted_at_.data(), UINT64_MAX, place, place + set_aside},
           {ring_due_.data(), ring_posted_at_.data(), mask, first_in_ring, end}}};
}

void OvertakenOps::set_aside_until(uint64_t limit) {
  for (; oldest_in_ring_ + ring_retired_.size() < limit; ++oldest_in_ring_) {
    const uint64_t slot = oldest_in_ring_ & (ring_retired_.size() - 1);
    if (std::exchange(ring_retired_[slot], 0) != 0) continue;
    if (size_ == numbers_.size()) drop_retired();
    numbers_[size_] = oldest_in_ring_;
    if (!due_.empty()) due_[size_] = ring_due_[slot];
    posted_at_[size_] = ring_posted_at_[slot];
    retired_[size_++] = 0;
  }
}

void OvertakenOps::drop_retired() {
  const size_t old_size = std::exchange(size_, 0);
  for (size_t place = 0; place < old_size; ++place) {
    if (retired_[place] != 0) continue;
    numbers_[size_] = numbers_[place];
    if (!due_.empty()) due_[size_] = due_[place];
    posted_at_[size_] = posted_at_[place];
    retired_[size_++] = 0;
  }
}

}  // namespace rackgauge
