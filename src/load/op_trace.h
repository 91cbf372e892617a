// An even sample of a worker's operations over its whole window, in memory that is allocated at the start. It shows how
// the response time moved, and so when the backlog of a stall had been worked off.
//
// The operation of each group is chosen at random, so that the sample cannot lock on to bursts.
#pragma once

#include <utility>
#include <vector>

#include "base/even_sample.h"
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
  explicit OpTrace(size_t capacity)
      : next_(capacity > 0 ? 0 : UINT64_MAX), sample_(capacity), ops_(capacity > 0 ? sample_.places() : 0) {}

  // Operations that completed together, of which due_of(i) is when the i-th was due.
  template <typename DueOf>
  void add(uint64_t count, Nanos done, DueOf due_of) {
    const uint64_t first = std::exchange(seen_, seen_ + count);
    while (next_ < seen_) [[unlikely]] keep({due_of(next_ - first), done});
  }

  // In the order of completion: every operation if they all fit, and else at least half the capacity.
  std::vector<TracedOp> take() {
    std::vector<TracedOp> ops;
    ops.reserve(sample_.group() / sample_.stride());
    sample_.for_each_place([&](size_t place) { ops.push_back(ops_[place]); });
    ops_ = {};
    return ops;
  }

 private:
  void keep(const TracedOp& op) {
    ops_[sample_.place()] = op;
    sample_.next_group();
    next_ = sample_.group() + (mix(sample_.group()) & (sample_.stride() - 1));
  }

  uint64_t seen_ = 0;
  uint64_t next_;  // The operation to keep next.
  EvenSample sample_;
  std::vector<TracedOp> ops_;
};

}  // namespace rackgauge
