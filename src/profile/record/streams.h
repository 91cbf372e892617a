// Which events a profile opens. Each stream gets its own ring on each CPU, so that a flood of samples cannot cost the
// records that give them their names.
#pragma once

#include "profile/plan.h"
#include "result/profile.h"

namespace rackgauge::profile {

struct Stream {
  enum class Kind {
    kTasks,    // Maps, names, forks, exits and switches.
    kSamples,  // Stacks on the CPU.
    kWaits,    // The stack at each switch off the CPU.
    kWakeups,  // When a blocked thread begins to wait for a CPU.
  };

  Kind kind = Kind::kTasks;
  std::vector<perf_event_attr> group;  // The leader first.
  std::vector<size_t> events;          // For kSamples: each member's place among the result's events.
  std::vector<cpu::AttachPoint> places;
  uint64_t records_per_s = 0;   // On one CPU, for sizing its ring.
  size_t woken_tid_offset = 0;  // For kWakeups: in the tracepoint's fields.
};

struct StreamPlan {
  // Asks the kernel what it allows, and settles for less where it must. It fills in the result's events and rate, and
  // notes what it gave up. Throws if nothing can be sampled.
  static StreamPlan make(const Plan& plan, const cpu::Target& target, const cpu::Catalog& catalog,
                         std::vector<cpu::Event> events, ProfileResult& result);

  std::vector<Stream> streams;
  bool records_switches = false;
  bool estimates_waits = false;  // --off-cpu, without the right to sample at a switch.
  // The disabled events that the kernel was asked with. Closing a tracepoint's last one takes tens of milliseconds.
  std::vector<Fd> trials;
};

}  // namespace rackgauge::profile
