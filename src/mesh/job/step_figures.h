// What a sender makes of its steps: the PathResult that rank 0 keeps, the limits that were missed, and outages.
#pragma once

#include "mesh/job/messages.h"
#include "result/bench/requirement.h"

namespace rackgauge::mesh {

// The latency is the probe's if there is one, and otherwise the load's own. The caller sets the path and the step.
PathResult to_path_result(const StepResult& load, const StepResult* probe, bool rdma, uint64_t payload);

// The steps of one size on one path.
struct PathSteps {
  std::vector<StepResult> loads;
  std::vector<std::optional<StepResult>> probes;  // One for each load. Its latency stands in for the load's.
};

struct LimitCheck {
  std::string missed;             // The first limit that the step misses, in words; empty if there is none.
  bool loss_is_unproven = false;  // Its packets were uncounted or too few for the limit, or its retries doubtful.
};

// One check for each step. Of an automatic sweep only the answer is judged, as in bench.
std::vector<LimitCheck> check_limits(std::span<const Requirement> limits, const PathSteps& steps,
                                     bool is_automatic_sweep);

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
