// Gives each of a worker's gaps to whoever caused it. docs/reference/culprits.md has the rules for users.
//
// A gap goes to the first of these that has evidence for it:
//   a quota          The cgroup was throttled, and the gap is among the longest, which that count and time can cover.
//   a process        It ran on the CPU in the part of the gap in which the worker was waiting to run.
//   an interrupt     There are many gaps of about its length, and one interrupt came about as often.
//   the hypervisor   The CPU's steal time can cover it.
// What is left has no culprit: the worker was stopped, say, or was woken late by an idle CPU.
#pragma once

#include "bench/culprits/end_culprits.h"
#include "bench/culprits/interrupt_choice.h"
#include "bench/culprits/occupancy.h"

namespace rackgauge {

struct Throttling {
  std::string cgroup;
  Nanos time = 0;  // Summed over CPUs.
  uint64_t periods = 0;
};

// What is known of a worker's CPU over a step, its warm-up included.
struct CpuEvidence {
  unsigned cpu = 0;
  Nanos length = 0;
  Span window{0, kNever};  // On CLOCK_MONOTONIC. A culprit's time counts only within it.
  bool workers_sleep = false;
  size_t workers = 1;  // Of this end, on all its CPUs.
  pid_t own_pid = 0;
  const Occupancy* occupancy = nullptr;  // Null if the CPU was not recorded.
  std::string unnamed_reason;  // Why a process may run there without a record that names it. Empty if none can.
  std::optional<OwnProcess> shared_with;  // Another of the run's workers is on that CPU.
  Nanos others_ran = 0;                   // By the kernel's ticks, on this end's CPUs.
  Throttling throttling;
  Nanos steal = 0;
  std::function<CpuInterrupts()> interrupts;
};

// The gaps are on CLOCK_MONOTONIC, as are the spans that this gives.
WorkerCulprits find_culprits(const Gaps& gaps, const CpuEvidence& evidence);

// For a worker that noted no gaps: whoever had its CPU, without spans.
WorkerCulprits list_cpu_users(const CpuEvidence& evidence);

}  // namespace rackgauge
