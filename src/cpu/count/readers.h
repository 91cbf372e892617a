// The counters that a plain read() does not suit.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/count/kernel.h"

namespace rackgauge::cpu {

// Reads one of the calling thread's own counters without a system call: rdpmc on x86, the PMU's registers on Arm.
class DirectReader {
 public:
  explicit DirectReader(const Fd& event);

  // Nothing if the kernel does not allow it, or the event is not on a counter just now.
  std::optional<CounterValues> read() const;

 private:
  std::shared_ptr<const volatile perf_event_mmap_page> page_;
};

// Reads a group of uncore counters for as long as is needed. Zen's memory-controller counters stick at 2^48, half a day
// at the fastest, and kernels from 6.7 until a fix in 2025 clear one only when its event is opened. So a group that has
// counted for an hour is opened afresh, and its totals carry on.
class UncoreReader {
 public:
  // One for each member, the leader first.
  explicit UncoreReader(std::vector<perf_event_attr> attributes);

  // As Kernel::read, and it may replace the descriptors. Time in which a counter overflowed is given as time in which
  // the group did not run, so that it is never taken for a count of 0.
  bool read(Kernel& kernel, AttachPoint place, std::vector<Fd>& descriptors, std::span<CounterValues> members);
  bool has_overflowed() const { return has_overflowed_; }

 private:
  void reopen(Kernel& kernel, AttachPoint place, std::vector<Fd>& descriptors);

  std::vector<perf_event_attr> attributes_;
  std::vector<CounterValues> last_;    // What the open descriptors last gave.
  std::vector<CounterValues> totals_;  // Over all the descriptors that the group has had.
  bool is_stuck_ = false;              // Until it is opened afresh.
  bool has_overflowed_ = false;
};

}  // namespace rackgauge::cpu
