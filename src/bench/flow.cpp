#include "bench/flow.h"

#include "base/mapping.h"
#include "base/memory_policy.h"

namespace rackgauge {

void Flow::connect(const Machine& machine, const Workload& workload, const LinkSpec& spec, Role role, Peer* peer) {
  // Pinning alone would not place the queues of a worker on a far CPU, or of an end that has no workers.
  const ScopedMemoryPolicy policy(spec.numa_node);
  MappingLog buffers;  // NOLINT(misc-const-correctness): each new Mapping changes it.
  for (unsigned worker = 0; worker < workload.threads; ++worker) {
    std::optional<ScopedPin> pin;
    if (!cpus.empty()) pin.emplace(machine.topology, cpus[connections.size()]);
    connections.push_back(workload.transport->connect(spec, role, peer));
  }
  try {
    for (const std::span<std::byte> pages : buffers.mappings()) buffer_nodes.merge(numa_nodes_of(pages));
  } catch (const Error& error) {
    why_no_buffer_nodes = error.what();
  }
}

}  // namespace rackgauge
