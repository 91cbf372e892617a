#pragma once

#include <optional>

#include "base/system_files.h"
#include "base/time.h"

namespace rackgauge::mesh {

// Notices that a TCP path was cut off for less than the timeout. Connecting and the warm-up are in no figure, so such
// an outage may show only as lost time. A stalled process loses time too, but its kernel still acknowledges, so the
// retransmission timer must have fired as well: twice, since one lost packet can fire it once.
class OutageWatch {
 public:
  explicit OutageWatch(const SystemFiles& files) : files_(files), timeouts_(read_timeouts()) {}

  // Ends a phase that should have taken `planned`, and in which one operation was held up for `stall`.
  void end_phase(Nanos planned = 0, Nanos stall = 0);
  bool saw_outage() const { return saw_outage_; }

 private:
  std::optional<double> read_timeouts() const;

  const SystemFiles& files_;
  Nanos phase_start_ = monotonic_ns();
  std::optional<double> timeouts_;
  bool saw_outage_ = false;
};

}  // namespace rackgauge::mesh
