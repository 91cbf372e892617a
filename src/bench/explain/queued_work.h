// While the link works off its queue, a gap at either end costs nothing.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "bench/explain/stall_timeline.h"

namespace rackgauge {

class QueuedWork {
 public:
  // `holds` are the times in which the link held a message although both ends ran.
  QueuedWork(const WorkerMeasurement& worker, const Gaps& server, std::span<const Span> holds);

  // Takes the parts in which the link had work out of the gaps, and returns them.
  std::vector<BlamedSpan> take_covered_parts(std::vector<BlamedSpan>& gaps) const;

 private:
  struct End {
    static End of(const Gaps& gaps);

    StallTimeline gaps;
    Nanos longest;
  };

  Nanos queued_at(const Span& gap) const;

  std::vector<SampledOp> ops_;  // In the order of posting.
  std::vector<Nanos> hold_ends_;
  Nanos quickest_;
  std::array<End, 2> ends_;
};

}  // namespace rackgauge
