// Which interrupt, by the kernel's counts, can have made the gaps in which a worker kept its CPU.
//
// The irq tracepoints would time each handler. But they need root, slow every packet, and take the kernel 70 ms each to
// close.
#pragma once

#include "base/time.h"
#include "bench/culprits/interrupt_counts.h"

namespace rackgauge {

struct CpuInterrupts {
  std::vector<InterruptCount> hard;
  std::vector<InterruptCount> soft;
  double sleeps = 0;  // Of our workers on that CPU. A timer or another CPU ended each with an interrupt.
};

struct Interruptions {
  // Less than 1% of a step is any CPU's ticks and housekeeping.
  bool is_notable_in(Nanos step) const { return time >= step / 100; }

  uint64_t count = 0;
  Nanos time = 0;
};

// Empty if none came about as often as the gaps. `step` is the time over which the interrupts were counted.
std::string choose_interrupt(const Interruptions& gaps, const CpuInterrupts& interrupts, Nanos step);

}  // namespace rackgauge
