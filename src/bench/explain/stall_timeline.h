// Each moment of a worker's window, given to at most one cause.
#pragma once

#include <span>
#include <vector>

#include "bench/explain/tail.h"

namespace rackgauge {

class StallTimeline {
 public:
  // Where stalls overlap, an end's goes before the link's, and else the longer one.
  explicit StallTimeline(std::vector<Tail::Stall> stalls);

  // The nanoseconds that each cause has in that time.
  Shares between(Nanos start, Nanos end) const;
  // In order, and without overlaps.
  std::span<const Tail::Stall> pieces() const { return pieces_; }

 private:
  Shares until(Nanos time) const;

  std::vector<Tail::Stall> pieces_;
  std::vector<Shares> before_;  // The sums before each piece, and then those of all.
};

}  // namespace rackgauge
