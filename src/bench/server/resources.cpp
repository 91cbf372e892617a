#include "bench/server/resources.h"

#include <fmt/core.h>

#include "base/units.h"

namespace rackgauge {

MemoryBudget::Share::Share(MemoryBudget& budget, const Workload& workload)
    : budget_(budget), bytes_(workload.server_memory()) {
  const uint64_t used = budget_.used_.fetch_add(bytes_);
  if (used + bytes_ <= budget_.total_) return;
  budget_.used_ -= bytes_;
  throw Error(fmt::format("the run needs {} MiB on the server, whose limit is {} MiB, with {} MiB in use",
                          bytes_ / kMiB, budget_.total_ / kMiB, used / kMiB),
              "use fewer threads or smaller messages, or wait for other clients to finish");
}

}  // namespace rackgauge
