// Whether NTP or PTP keeps the clock, as Slurm's credentials and any timeline across nodes need.
#include "check/node/registry.h"

namespace rackgauge::node {

void check_time_sync(Findings& out) {
  const std::optional<bool> is_synchronized = out.node.host.is_time_synchronized;
  if (!is_synchronized)
    return out.absent(out.node.is_copy ? "a copy of /sys has no clock" : "a sandbox forbids adjtimex");
  const bool was_synchronized = out.baseline != nullptr && out.baseline->host.is_time_synchronized == true;
  if (!*is_synchronized && (out.node.is_cluster_node() || was_synchronized)) {
    out.warning("time-sync", out.host(), "no time daemon keeps the clock synchronised",
                "start chrony, systemd-timesyncd or PTP's daemons, and check that the daemon reaches a server");
  }
}

}  // namespace rackgauge::node
