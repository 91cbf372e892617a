#pragma once

#include <set>

#include "base/machine.h"
#include "bench/plan.h"

namespace rackgauge {

// One end's connections in one direction, and their workers' CPUs.
struct Flow {
  // Each is made on the CPU of its worker, if it has one, and with memory from the NUMA node of `spec`, if that has
  // one.
  void connect(const Machine& machine, const Workload& workload, const LinkSpec& spec, Role role, Peer* peer);

  std::vector<std::unique_ptr<Connection>> connections;
  CpuList cpus;
  std::set<int> buffer_nodes;       // The NUMA nodes on which the connections' buffers were found.
  std::string why_no_buffer_nodes;  // If the kernel did not say.
};

}  // namespace rackgauge
