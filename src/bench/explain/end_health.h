// What the counters of a step say about each end: whether its workers got their CPUs, and what it lost.
#pragma once

#include <algorithm>
#include <optional>

#include "bench/explain/counters.h"

namespace rackgauge {

// Of the packets that one end sent.
struct Loss {
  double share() const { return lost / std::max({sent, lost, 1.0}); }
  // More than a stray packet or two.
  bool is_notable() const;

  double sent = 0;
  double lost = 0;
  double in_own_qdisc = 0;  // The part of `lost` that never left the host.
};

struct EndHealth {
  // Shares of the window, and 0 where they are too small to matter.
  double starved = 0;    // Its worst worker waited for a CPU that other programs or a hypervisor had.
  double throttled = 0;  // Its cgroup had used up its CPU quota.
  std::optional<Loss> loss;
};

// The workers that an end's counters are about.
struct EndWorkers {
  size_t count = 0;
  // If they take turns on their CPUs, their waiting proves no other work. This is then the most of the window that
  // other work can have had.
  std::optional<double> share_of_others;
};

EndHealth health_of(const EndCounters& counters, const EndWorkers& workers, Nanos window);

}  // namespace rackgauge
