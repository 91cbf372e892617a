// Finds the part of a window that no stall of either host touched. docs/reference/method.md gives the rules for users.
//
// A worker's traced operations are walked in the order in which they were due, beside both ends' gaps. Each gap adds
// its length to a debt, which is the most that the hosts can be delaying an operation by. The debt is paid off when an
// operation is as quick as those before the gap were, and it shrinks with time in any case, so that a lasting delay of
// the link is never put down to one early gap. An operation is touched if the debt, or the gaps that it sat through,
// are a fair part of its response time and can account for its being slower than those before it.
//
// The quiet histogram is the exact one, with each bucket thinned to the share of its traced operations that were quiet.
//
// Invariants:
//   - The operation that shows a debt to be paid is itself touched. So an operation is never left in for being quick.
//   - An operation that was delayed by far more than the hosts stalled is quiet: that delay is the link's.
//   - Without gaps the quiet histogram equals the whole one, and no bucket of it ever holds more.
#pragma once

#include "load/measurement.h"
#include "result/bench/step.h"

namespace rackgauge {

// Which short gaps are part of what is being measured, and so no stalls.
struct RoutineGaps {
  bool wake_ups = false;       // The workers sleep.
  bool network_stack = false;  // The kernel moves the packets, in interrupts on the workers' CPUs.
};

struct QuietOptions {
  bool is_paced = false;  // Else no backlog can form.
  RoutineGaps routine;
  Nanos clock_error = 0;  // Of the other end's gaps.
  uint64_t turns = 1;     // Of the step that the window belongs to.
};

// Of one window, or of the turns of a step so far.
struct QuietTime {
  // `earlier` and `length` are the windows of what this holds and of `turn`.
  void add(const QuietTime& turn, Nanos earlier, Nanos length);
  // None if there is too little.
  std::optional<Quiet> conclude() const;

  Distribution response;
  double share = 0;
  std::vector<double> medians;  // Of consecutive parts.
  Nanos host_delay = 0;         // See StepResult.
};

// `answering` has the gaps of the worker that answered each of `workers`. Times count from the start of the window.
QuietTime find_quiet_time(std::span<const WorkerMeasurement> workers, std::span<const Gaps> answering,
                          const QuietOptions& options);

}  // namespace rackgauge
