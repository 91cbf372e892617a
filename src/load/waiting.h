// How a worker passes the time when it has nothing to do.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>

#include "base/clock.h"
#include "base/names.h"

namespace rackgauge {

enum class WaitMode {
  kSpin,   // Poll without pause, but yield while workers outnumber the CPUs.
  kYield,  // Poll, and offer the CPU to others in between.
  kSleep,  // Sleep until something is due or has arrived.
};

inline constexpr auto kWaitModes = std::to_array<Named<WaitMode>>(
    {{"spin", WaitMode::kSpin}, {"yield", WaitMode::kYield}, {"sleep", WaitMode::kSleep}});

// No sleep is longer, so that a worker soon sees a request to stop.
inline constexpr Nanos kLongestSleep = 50 * kMillisecond;

// Written by the controlling thread a few times a step and read by workers all the time. They guard no
// other data, so every access is relaxed.
struct alignas(kNoFalseSharing) Signals {
  std::atomic<bool> stop = false;
  std::atomic<bool> oversubscribed = false;  // Some worker shares its CPU with another.

  bool stopping() const { return stop.load(std::memory_order_relaxed); }
  bool must_yield(WaitMode mode) const {
    return mode != WaitMode::kSpin || oversubscribed.load(std::memory_order_relaxed);
  }
};

// The worker loop's view of time and the scheduler. Tests give the loop a fake with the same members.
struct RealTime {
  Clock clock;

  Nanos now() const { return clock.now(); }
  Nanos now_unordered() const { return clock.now_unordered(); }
  static void relax() { cpu_relax(); }
  static void yield() { sched_yield(); }
  static void sleep(Nanos length) { sleep_for(length); }
  // The calling thread's time on a CPU, and waiting for one. Each takes a system call.
  static Nanos cpu_time() { return read_system_clock(CLOCK_THREAD_CPUTIME_ID); }
  static Nanos queued_time();
};

}  // namespace rackgauge
