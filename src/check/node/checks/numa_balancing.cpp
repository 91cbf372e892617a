// Automatic NUMA balancing unmaps pages to see who uses them, which stalls a GPU that shares those pages.
#include "check/node/registry.h"

namespace rackgauge::node {

void check_numa_balancing(Findings& out) {
  const std::optional<uint64_t> mode = out.node.host.numa_balancing;
  if (!mode) return out.absent("the kernel has no NUMA balancing");
  const std::optional<uint64_t> expected = out.baseline == nullptr ? std::nullopt : out.baseline->host.numa_balancing;
  if (*mode != 0 && out.node.is_cluster_node() && !out.node.gpus.empty()) {
    out.warning("numa-balancing", out.host(),
                fmt::format("kernel.numa_balancing is {}, so the kernel moves pages that the GPUs are using", *mode),
                "run 'sysctl kernel.numa_balancing=0', and add the setting to /etc/sysctl.d");
  } else if (expected && mode != expected) {
    out.warning("numa-balancing", out.host(),
                fmt::format("kernel.numa_balancing is {}, but {} in the baseline", *mode, *expected),
                "set the same value on all nodes, in /etc/sysctl.d");
  }
}

}  // namespace rackgauge::node
