#pragma once

#include "cpu/count/kernel.h"
#include "cpu/events/pmu.h"

namespace rackgauge::profile {

// What rings are sized for, where the program decides the rate.
inline constexpr uint64_t kEventsPerSecond = 16'000;

// A group of events whose records share a ring on each CPU. Streams are kept apart, so that a flood of samples cannot
// cost the records that give them their names.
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
  uint64_t records_per_s = 0;     // On one CPU, for sizing its ring.
  const cpu::Pmu* pmu = nullptr;  // The leader's.
  size_t woken_tid_offset = 0;    // For kWakeups: in the tracepoint's fields.
};

// Makes a leader's samples carry what unwinding needs. The Recorder chooses how much of the stack.
void ask_for_stacks(perf_event_attr& attributes);

}  // namespace rackgauge::profile
