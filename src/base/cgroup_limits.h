#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/system_files.h"

namespace rackgauge {

// What the cgroups of this process, and so its container or job, let it use. The kernel hides neither limit's CPUs
// or memory from a process: it stalls one that goes over the first, and kills one that goes over the second.
struct CgroupLimits {
  static CgroupLimits read(const SystemFiles& files);

  // Whether this many workers can run all the time.
  bool can_run(size_t workers) const { return !cpus || static_cast<double>(workers) <= *cpus; }

  std::optional<double> cpus;                        // A quota of CPU time.
  std::vector<std::filesystem::path> quota_cgroups;  // Those that have one, as folders below /sys.
  uint64_t memory_bytes = 0;                         // The machine's, unless a cgroup gives less.
};

}  // namespace rackgauge
