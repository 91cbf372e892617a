// Which interrupt, by the kernel's counts, can have made the gaps that no process explains.
//
// The irq tracepoints would time each handler. But they need root, slow every packet, and take the kernel 70 ms each to
// close.
#pragma once

#include <functional>

#include "bench/culprits/interrupt_counts.h"
#include "load/gap_detector.h"

namespace rackgauge {

struct CpuInterrupts {
  std::vector<InterruptCount> hard;
  std::vector<InterruptCount> soft;
  double usual_timers = 0;  // The kernel's ticks, and the timers that we set ourselves.
  double wake_ups = 0;      // Of our workers. Another CPU may have sent an interrupt for each.
};

struct BlamedInterrupt {
  std::string name;
  // Its gaps are those of this range of lengths.
  Nanos shortest = 0;
  Nanos longest = 0;
  Nanos left_out = 0;  // The time of those that the worker did not keep.
};

// `lengths` are those of the unexplained ones among `gaps`, and `step` is the time over which interrupts were counted.
// `count` is slow on a large host, so it is called only if many gaps are alike and took 1% of the step, and far more
// than `steal`.
std::optional<BlamedInterrupt> choose_interrupt(std::vector<Nanos> lengths, const Gaps& gaps, Nanos step, Nanos steal,
                                                const std::function<CpuInterrupts()>& count);

}  // namespace rackgauge
