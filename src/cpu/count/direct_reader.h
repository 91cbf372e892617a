#pragma once

#include <memory>
#include <optional>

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

}  // namespace rackgauge::cpu
