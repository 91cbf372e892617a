#pragma once

#include "base/machine.h"
#include "bench/plan.h"

namespace rackgauge {

// One end's connections in one direction, and their workers' CPUs.
struct Flow {
  // Each is made on the CPU of its worker, if it has one.
  void connect(const Machine& machine, const Workload& workload, const LinkSpec& spec, Role role, Peer* peer);

  std::vector<std::unique_ptr<Connection>> connections;
  CpuList cpus;
};

}  // namespace rackgauge
