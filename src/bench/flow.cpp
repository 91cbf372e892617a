#include "bench/flow.h"

namespace rackgauge {

void Flow::connect(const Machine& machine, const Workload& workload, const LinkSpec& spec, Role role, Peer* peer) {
  for (unsigned worker = 0; worker < workload.threads; ++worker) {
    std::optional<ScopedPin> pin;
    if (!cpus.empty()) pin.emplace(machine.topology, cpus[connections.size()]);
    connections.push_back(workload.transport->connect(spec, role, peer));
  }
}

}  // namespace rackgauge
