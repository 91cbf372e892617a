#pragma once

#include "base/clock.h"
#include "base/host_info.h"
#include "base/topology.h"

namespace rackgauge {

// What a process learns about its machine, once, at the start.
struct Machine {
  explicit Machine(const SystemFiles& system = {})
      : files(system), host(HostInfo::read(files)), clock(Clock::calibrate(files)) {}

  SystemFiles files;
  HostInfo host;
  Clock clock;
  Topology topology;
};

}  // namespace rackgauge
