// The worker loop keeps the times of operations in rings that are indexed by operation number. On a link with several
// queues, later operations can go all the way round the rings while one waits in a slow queue. Its times are then
// moved here. While completions come in order, that costs one comparison for each post and each completion.
#pragma once

#include "transport/transport.h"

namespace rackgauge {

// The times of consecutive operations, at `index & mask` for each index from `first` to `end - 1`.
struct OpTimes {
  // The index after the last operation that was posted together with the one at `index`. Posting times never decrease.
  uint64_t end_of_run(uint64_t index) const {
    if (index + 1 == end) return end;
    const Nanos stamp = posted_at[index & mask];
    if (posted_at[(end - 1) & mask] == stamp) return end;
    while (posted_at[++index & mask] == stamp) {
    }
    return index;
  }

  const Nanos* due;  // Only for a paced load.
  const Nanos* posted_at;
  uint64_t mask;
  uint64_t first;
  uint64_t end;
};

class OvertakenOps {
 public:
  // The rings' size is a power of two, and no more operations than that are ever posted and not yet retired.
  // `due` is empty for an unpaced load.
  OvertakenOps(std::span<const Nanos> due, std::span<const Nanos> posted_at, uint64_t first_op);

  // Call before the times of operations below `limit` are written to the rings.
  void make_room_until(uint64_t limit) {
    if (next_in_order_ == kOutOfOrder) [[unlikely]]
      set_aside_until(limit);
  }

  // Succeeds while all completions have come in order; the times are then in the rings. Otherwise call retire().
  bool retire_in_order(const Completion& completion) {
    if (completion.first != next_in_order_) return false;
    next_in_order_ += completion.count;
    return true;
  }

  // The times of those operations that were set aside, and of the rest. They are valid until make_room_until().
  std::array<OpTimes, 2> retire(const Completion& completion);

 private:
  static constexpr uint64_t kOutOfOrder = UINT64_MAX;

  void set_aside_until(uint64_t limit);
  void drop_retired();

  uint64_t next_in_order_;
  std::span<const Nanos> ring_due_;
  std::span<const Nanos> ring_posted_at_;
  std::vector<uint8_t> ring_retired_;
  uint64_t oldest_in_ring_ = 0;

  // The operations that were set aside, in order of their numbers.
  size_t size_ = 0;
  std::vector<uint64_t> numbers_;
  std::vector<Nanos> due_;
  std::vector<Nanos> posted_at_;
  std::vector<uint8_t> retired_;
};

}  // namespace rackgauge
