// The system calls that counting needs, so that tests can stand in for a PMU.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <span>

#include "base/fd.h"

namespace rackgauge::cpu {

// The pid and cpu arguments of perf_event_open.
struct AttachPoint {
  int pid = -1;  // A thread, a cgroup's descriptor, or -1 for whatever runs.
  int cpu = -1;
  bool is_cgroup = false;
};

// perf_event_open. Invalid, with errno set, on failure. `leader` is -1 for an event that starts a group.
Fd open_event(perf_event_attr attributes, AttachPoint place, int leader);

// Totals since an event was opened.
struct CounterValues {
  uint64_t value = 0;
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;
};

class Kernel {
 public:
  static Kernel& real();

  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  // As open_event(), in the format that read() expects.
  virtual Fd open(const perf_event_attr& attributes, AttachPoint place, int leader);
  virtual void enable(const Fd& leader);
  // One reading for each member. False if the kernel gives none, as for a pinned group that found no counters.
  virtual bool read(const Fd& leader, std::span<CounterValues> members);
};

}  // namespace rackgauge::cpu
