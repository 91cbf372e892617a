#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "transport/rdma/shape.h"

namespace rackgauge::rdma {

// Gives each operation to the next lane that has room, so that a slow lane holds back only its own. A lane numbers
// its requests 0, 1, 2, ..., which are their turns; this remembers which operation had each turn that is in flight.
class Dispatcher {
 public:
  explicit Dispatcher(const Shape& shape)
      : turn_bits_(std::bit_width(shape.lane_window - 1)),
        ops_(uint64_t{shape.lanes} << turn_bits_),
        is_ready_(shape.lanes),
        ready_(std::bit_ceil(shape.lanes)) {
    for (uint32_t lane = 0; lane < shape.lanes; ++lane) mark_ready(lane);
  }

  // Call whenever a lane may have gained room.
  void mark_ready(uint32_t lane) {
    if (std::exchange(is_ready_[lane], 1) == 0) ready_[back_++ & (ready_.size() - 1)] = lane;
  }

  // Deals out operations `first`, `first + 1`, ..., `share` at most to a lane at a time, and returns how many found
  // room. room(lane) is how many more a lane takes. post(lane, count) starts that many, and returns the first's turn.
  template <typename Room, typename Post>
  uint32_t deal(uint64_t first, uint32_t count, uint32_t share, Room room, Post post) {
    uint32_t taken = 0;
    while (taken < count && front_ != back_) {
      const uint32_t lane = ready_[front_++ & (ready_.size() - 1)];
      is_ready_[lane] = 0;
      const uint32_t free = room(lane);
      const uint32_t run = std::min({count - taken, share, free});
      if (run == 0) continue;
      const uint64_t turn = post(lane, run);
      for (uint32_t index = 0; index < run; ++index) ops_[place_of(lane, turn + index)] = first + taken++;
      if (run < free) mark_ready(lane);
    }
    return taken;
  }

  uint64_t op_of(uint32_t lane, uint64_t turn) const { return ops_[place_of(lane, turn)]; }

 private:
  uint64_t place_of(uint32_t lane, uint64_t turn) const {
    return uint64_t{lane} << turn_bits_ | (turn & ((1U << turn_bits_) - 1));
  }

  uint32_t turn_bits_;
  std::vector<uint64_t> ops_;
  std::vector<uint8_t> is_ready_;
  std::vector<uint32_t> ready_;  // A ring of the lanes that may have room, in the order in which they are served.
  uint32_t front_ = 0;
  uint32_t back_ = 0;
};

}  // namespace rackgauge::rdma
