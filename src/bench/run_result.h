#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/host_info.h"
#include "bench/placement.h"
#include "bench/plan.h"
#include "bench/search/knee.h"
#include "bench/step_result.h"
#include "result/judgement.h"

namespace rackgauge {

struct PeerInfo {
  std::string address;
  std::optional<pid_t> own_process;
  std::optional<HostInfo> host;  // Known once it has answered.
};

// The steps at one message size, and what they show. Indexes are into RunResult::steps.
struct Curve {
  uint64_t size = 0;
  size_t first_step = 0;
  size_t step_count = 0;
  std::optional<size_t> knee;
  std::string no_knee_reason;
  bool knee_is_obscured = false;  // By steps that were disturbed.
  std::optional<size_t> slo;      // The step that confirmed it.
};

// A step that missed a requirement.
struct Miss {
  size_t step;
  size_t requirement;  // An index into Plan::requirements.
};

struct RunVerdict {
  Judgement judgement;
  std::string headline;  // Why the outcome is what it is; empty without one.
  std::vector<Miss> misses;
  std::optional<size_t> explained_step;  // The step whose tail shows what went wrong, if anything did.
};

struct RunFailure {
  Error error;  // Its text names the peer and the phase too.
  std::string phase;
};

struct RunResult {
  Plan plan;
  HostInfo host;
  std::string clock_source;
  std::optional<PeerInfo> peer;
  Placement placement;
  LinkFacts link;
  std::vector<StepResult> steps;
  std::optional<StepResult> unfinished_step;  // What had been measured when the run failed or was interrupted.
  std::vector<Curve> curves;                  // One for each size that was finished.
  std::optional<RunFailure> failure;
  RunVerdict verdict;  // Set once the run is over.

  bool interrupted() const { return failure && failure->error.kind() == ErrorKind::kInterrupted; }
  std::span<const StepResult> steps_of(const Curve& curve) const {
    return std::span(steps).subspan(curve.first_step, curve.step_count);
  }
};

}  // namespace rackgauge
