#include "bench/plan.h"

#include <algorithm>

namespace rackgauge {

namespace {

// Time for two ends to start their threads, and then to drain their warm-ups.
constexpr Nanos kLeadOfBothEnds = 20 * kMillisecond;
constexpr Nanos kLeadPerThread = 2 * kMillisecond;
// With more between completions, a slow link would seem silent.
constexpr uint64_t kMostBytesPerSignal = kMiB;

}  // namespace

StepSchedule Plan::schedule_for(const StepRequest& request) const {
  LoadSpec load{.depth = workload.depth, .timed = timed, .wait = workload.wait, .timeout = workload.timeout};
  if (request.rate) load.pacing = Pacing{.rate = *request.rate, .arrival = arrival, .seed = seed};
  if (iters) {
    load.ops = *iters;
  } else {
    load.duration = procedure == Procedure::kSingle || request.role == StepRole::kConfirm ? duration : sweep_duration;
    if (load.pacing) load.duration = load.pacing->whole_bursts(load.duration);
  }
  StepSchedule schedule{.load = load, .warmup = request.role == StepRole::kRepeat ? 0 : warmup, .cooldown = cooldown};
  if (workload.bidirectional)
    schedule.earliest_start = schedule.warmup + kLeadOfBothEnds + workload.threads * kLeadPerThread;
  return schedule;
}

StepParams Plan::params_for(const StepRequest& request) const {
  // Two signals per queue keep it from running dry. A paced queue may never fill, so it needs every one.
  const uint64_t queue_depth = workload.depth / workload.tuning.number("queues").value_or(1);
  const uint64_t usual = timed || request.rate ? 1 : std::min(queue_depth / 2, kMostBytesPerSignal / request.size);
  const uint64_t every = workload.tuning.number("signal-every").value_or(usual);
  return {.size = request.size, .signal_every = static_cast<uint32_t>(std::clamp<uint64_t>(every, 1, workload.depth))};
}

}  // namespace rackgauge
