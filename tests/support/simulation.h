// The real worker loop and the real conclusions, on a fake clock and a queue whose answers are known.
#pragma once

#include <functional>
#include <vector>

#include "bench/auto_sweep.h"
#include "bench/conclude_step.h"
#include "support/fake_time.h"

namespace rackgauge {

// One server that works in order of arrival, and a fixed delay after it.
struct Queue {
  Nanos service = 0;
  bool exponential = false;  // Else every operation takes `service` exactly.
  Nanos delay = 0;
  Stall stall;
  bool stall_is_a_gap = false;  // The server knows that it did not run then.
  size_t capacity = SIZE_MAX;   // It refuses posts while it holds this many.
  uint64_t seed = 1;
  bool server_is_busy = false;  // Its worker has no time to spare, so the link is not the limit.
  Nanos poll_call = 0;          // Set if each poll is a system call of this length.
};

struct Simulation {
  std::vector<Queue> queues;  // One for each worker.
  LoadSpec load;
  FakeTime time;
  bool explains = false;
  bool sees_server = true;
  double waited_for_cpu = 0;  // The share of the window that the client's kernel reports.
  std::function<void(unsigned worker, Nanos when)> on_post = [](unsigned, Nanos) {};
  // For runner(): may change the link for the step with that index.
  std::function<void(size_t index, Simulation& step)> before_step = [](size_t, Simulation&) {};
  // For sweep(): may change the link for the turn that starts at that time. Setting its `time.current` puts a pause
  // before it.
  std::function<void(Nanos start, Simulation& turn)> before_turn = [](Nanos, Simulation&) {};
  Arrival arrival_when_unpaced;

  StepResult run(StepRole role = StepRole::kSingle) const;
  // Runs at each rate that a search asks for, and keeps the steps.
  StepRunner runner(std::vector<StepResult>& steps) const;
  // An automatic sweep in turns, whose steps are as long as the load.
  std::vector<StepResult> sweep() const;

  MeasuredStep measure(StepRole role, std::optional<Turn> turn = {}, Nanos start = 0) const;
  Simulation at_rate(StepRole role, std::optional<double> rate) const;
};

inline LoadSpec paced(double rate, Nanos duration, uint32_t depth = 1, Arrival arrival = {}) {
  return {.pacing = Pacing{.rate = rate, .arrival = arrival, .seed = 1}, .depth = depth, .duration = duration};
}

inline double percentile(const Distribution& distribution, double percent) {
  return static_cast<double>(distribution.percentile(percent));
}

}  // namespace rackgauge
