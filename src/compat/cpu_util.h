// perftest's --cpu_util: the user time of all the host's CPUs, as a share of their user and idle time. Time in the
// kernel is in neither.
#pragma once

#include <optional>
#include <thread>

#include "base/system_files.h"
#include "base/time.h"

namespace rackgauge::compat {

struct CpuTicks {
  // From the text of /proc/stat. None if it is malformed.
  static std::optional<CpuTicks> parse(std::string_view stat);
  // From 0 to 100. None if no user or idle tick has passed since `earlier`.
  std::optional<double> percent_since(const CpuTicks& earlier) const;

  uint64_t user = 0;
  uint64_t idle = 0;
};

// Reads the ticks at both edges of a step's window, on a thread that sleeps in between.
class CpuUtilMeter {
 public:
  // The window opens `warmup` from now.
  CpuUtilMeter(SystemFiles files, Nanos warmup, Nanos window);

  // Closes the window if it is still open. None if it never opened, or was too short for a tick.
  std::optional<double> finish();

 private:
  std::optional<double> percent_;
  std::jthread thread_;
};

}  // namespace rackgauge::compat
