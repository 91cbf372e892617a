// What the runs of `link` show about one direction. The job asks while it chooses the next run, and the analysis at the
// end.
#pragma once

#include "result/link/result.h"

namespace rackgauge {

// A direction that carries less of what its line rate can carry fails.
inline constexpr double kLeastLineRateShare = 0.9;

// The payload that an unpaced step carried each second, less what a token bucket let through at its start.
double sustained_bytes_per_s(const StepResult& step);
// Whether it carried about as much in each of its intervals.
bool is_steady(const StepResult& step);
// Whether it lost more than TCP can keep a queue full through.
inline bool was_crippled(const StepResult& step) { return step.loss && step.loss->share > 0.1; }

// The direction's finished runs of that stage, as indexes into `runs`.
std::vector<size_t> runs_of(const LinkResult& result, LinkStage stage, RunEnd from);
// Its capacity runs, the fastest first.
std::vector<size_t> ranked_capacity_runs(const LinkResult& result, RunEnd from);

// What the direction's sender lost below capacity, over all its loss runs.
struct LossEvidence {
  std::optional<PacketLoss> loss;
  std::string reason;  // Why there is no figure.
};
LossEvidence loss_evidence(const LinkResult& result, RunEnd from);

// Whether that end may have lost packets in the curve's steps below capacity, and no loss run has looked since. The
// link may have begun to lose, or the curve's larger messages overflow a shallow queue.
bool curve_suggests_loss(const LinkResult& result, RunEnd from);

// Whether the loss evidence is enough to fail the direction; or either direction.
bool shows_loss(const LinkResult& result, RunEnd from);
inline bool shows_loss(const LinkResult& result) {
  return shows_loss(result, RunEnd::kClient) || shows_loss(result, RunEnd::kServer);
}

}  // namespace rackgauge
