// An even sample of a worker's operations over its whole window, in memory that is allocated at the start. It shows how
// the response time moved, and so when the backlog of a stall had been worked off.
//
// The operations are cut into groups of `stride_`, and one of each group is kept, chosen at random so that the sample
// cannot lock on to bursts. The group that starts at operation n goes to place n mod capacity. When the places run out,
// the stride doubles. Since the capacity is odd, later groups then overwrite exactly those that the new stride no
// longer needs, and the worker never pauses to compact anything.
#pragma once

#include <utility>
#include <vector>

#include "base/mix.h"
#include "base/time.h"

namespace rackgauge {

struct TracedOp {
  Nanos response() const { return done - due; }

  Nanos due = 0;
  Nanos done = 0;
};

class OpTrace {
 public:
  // A capacity of 0 turns the trace off.
  explicit OpTrace(size_t capacity) : next_(capacity > 0 ? 0 : UINT64_MAX), ops_(capacity > 0 ? capacity | 1 : 0) {}

  // Operations that completed together, of which due_of(i) is when the i-th was due.
  template <typename DueOf>
  void add(uint64_t count, Nanos done, DueOf due_of) {
    const uint64_t first = std::exchange(seen_, seen_ + count);
    while (next_ < seen_) [[unlikely]] keep({due_of(next_ - first), done});
  }

  // In the order of completion: every operation if they all fit, and else at least half the capacity.
  std::vector<TracedOp> take() {
    std::vector<TracedOp> ops;
    ops.reserve(group_ / stride_);
    for (uint64_t group = 0; group < group_; group += stride_) ops.push_back(ops_[group % ops_.size()]);
    ops_ = {};
    return ops;
  }

 private:
  void keep(const TracedOp& op) {
    ops_[group_ % ops_.size()] = op;
    group_ += stride_;
    if (group_ == ops_.size() * stride_) {
      group_ += stride_;
      stride_ *= 2;
    }
    next_ = group_ + (mix(group_) & (stride_ - 1));
  }

  uint64_t seen_ = 0;
  uint64_t next_;       // The operation to keep next.
  uint64_t group_ = 0;  // The first operation of its group.
  uint64_t stride_ = 1;
  std::vector<TracedOp> ops_;
};

}  // namespace rackgauge
